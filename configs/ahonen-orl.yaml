# Uniform LBP in nine large cells: the ORL setting
# Ahonen, Hadid and Pietikainen (2004); settings from secondary sources.
operator: ulbp
P: 16
R: 2
grid: 3x3
resolution: 92x112
