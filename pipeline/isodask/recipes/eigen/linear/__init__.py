"""The eigen stage of PCA and LDA."""
