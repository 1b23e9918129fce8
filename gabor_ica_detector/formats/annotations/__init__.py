"""One reader for each kind of annotation file. Each gives records, and decodes no picture."""
