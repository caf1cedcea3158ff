# Enhanced LDP: the strongest and second strongest direction
# Zhong and Zhang (2013). Signed responses, the grid and the resolution are our choice.
operator: eldp
grid: 8x8
resolution: 96x112
signed: true
