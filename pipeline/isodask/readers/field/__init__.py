"""The formats of one field or tool: AnnData, 10x, PHYLIP, word2vec, LIBSVM and Weka."""
