# PCA on pixels: a holistic control
# Turk and Pentland (1991), unverified. Fitted on the gallery, or by `lbpface train`.
operator: pixels
resolution: 48x56
projection: pca
dimensions: 100
distance: euclidean
