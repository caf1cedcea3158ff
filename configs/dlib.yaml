# dlib's detector, 68 landmarks and ResNet: neural accuracy
# King (2009, 2017). Needs the dlib extra, and --set dlib_models=FOLDER.
# dlib's own threshold is 0.6.
operator: dlib
distance: euclidean
prior: 0.6
