# Soil that heaps, spills, settles and lies in layers, and a bucket whose back touches it. See docs/soil.md.
name: field
