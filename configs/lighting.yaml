# For harsh light, with no training
# Our recipe: Tan and Triggs's (2010) normalisation, then POEM (Vu and Caplier 2012).
operator: poem
P: 6
R: 4
grid: 15x15
resolution: 105x120
window: 5
tolerance: 0.2
lighting: [tan-triggs]
projection: root
distance: cosine
