# Plain LBP: all 256 codes
# Ojala, Pietikainen and Maenpaa (2002). Add `square: true` and `R: 1` for the original 3x3 operator.
operator: lbp
P: 8
R: 2
grid: 8x8
resolution: 92x112
