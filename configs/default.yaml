# The most accurate without a neural network: LBP round landmarks, through a learned projection
# Our own recipe, in the manner of high-dimensional LBP. docs/models.md is its card.
# The weights fit these settings only; for others, make a model with `lbpface train`.
align: landmarks
resolution: 160x160
mirror: true
operator: ulbp
P: 8
R: 2
grid: 4x4
descriptors:
  - {cell: 7}
  - {cell: 4, R: 1}
  - {cell: 7, zoom: 0.55}
  - {cell: 7, lighting: [tan-triggs]}
  - {cell: 5, lighting: [retina]}
  - {cell: 8, operator: lpq, window: 7, grid: 3x3}
  - {cell: 6, operator: poem, P: 6, R: 4, window: 5, tolerance: 0.2, lighting: [tan-triggs]}
projection: learned
dimensions: 384
augment: 1
model: default
distance: cosine
