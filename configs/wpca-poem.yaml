# POEM through whitened PCA, compared by cosine
# Vu and Caplier (2012). The PCA is fitted on the gallery, or by `lbpface train`.
operator: poem
P: 6
R: 5
grid: 10x10
resolution: 110x110
orientations: 3
window: 7
tolerance: 0.2
projection: wpca
dimensions: 300
distance: cosine
