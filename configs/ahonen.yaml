# Weighted uniform LBP on the CSU crop: the FERET setting
# Ahonen, Hadid and Pietikainen (2004, 2006); settings and weights from secondary sources.
# The weights hold only with the eyes at (30, 45) and (100, 45). `lbpface train -c ahonen` learns others.
operator: ulbp
P: 8
R: 2
grid: 7x7
resolution: 130x150
lighting: [csu]
weights:
  - [2, 1, 1, 1, 1, 1, 2]
  - [2, 4, 4, 1, 4, 4, 2]
  - [1, 1, 1, 0, 1, 1, 1]
  - [0, 1, 1, 0, 1, 1, 0]
  - [0, 1, 1, 1, 1, 1, 0]
  - [0, 1, 1, 2, 1, 1, 0]
  - [0, 1, 1, 1, 1, 1, 0]
