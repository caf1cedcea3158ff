# Uniform LBP on three levels of a Gaussian pyramid
# Wang et al. (2009), unverified. The grids and resolution are our choice.
operator: ulbp
P: 8
R: 1
resolution: 92x112
descriptors:
  - {level: 0, grid: 8x8}
  - {level: 1, grid: 6x6}
  - {level: 2, grid: 4x4}
