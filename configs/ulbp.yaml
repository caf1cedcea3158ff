# Uniform LBP: the usual baseline
# Ojala, Pietikainen and Maenpaa (2002). Each of the 58 uniform codes has a bin, and the rest share one.
operator: ulbp
P: 8
R: 2
grid: 8x8
resolution: 92x112
