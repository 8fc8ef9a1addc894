"""A timeline's outputs: the HTML report, the alluvial as SVG, GEXF and table files."""
