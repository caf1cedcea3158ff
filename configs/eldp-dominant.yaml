# ELDP cut down to its most frequent codes
# Zhong and Zhang (2013). The codes are learned on the gallery, or by `lbpface train`.
# Pooling the other codes in one bin is our choice.
operator: eldp
grid: 8x8
resolution: 92x112
signed: false
dominant: 16
