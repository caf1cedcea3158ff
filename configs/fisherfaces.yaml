# PCA then LDA on pixels: a holistic control
# Belhumeur, Hespanha and Kriegman (1997), unverified. Fitted on the gallery, or by `lbpface train`.
# It needs several images a person. Regularising the LDA, and cosine, are our choice.
operator: pixels
resolution: 48x56
projection: lda
dimensions: 150
distance: cosine
