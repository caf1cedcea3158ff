# OpenCV's LBPHFaceRecognizer at its defaults, reproduced exactly
# After Ahonen, Hadid and Pietikainen (2004). The distance is OpenCV's "confidence".
operator: opencv
P: 8
R: 1
grid: 8x8
resolution: native
align: box
distance: chi-square-alt
