# make run EXP=foil/official DATA=path/to/data
base: foil/critic
description: foil/critic on 500 training and 500 test photos of the official FOIL-COCO.

data:
  train: ${oc.env:FIELDMARK_DATA,data}/foil/foilv1.0_train_2017.json
  test: ${oc.env:FIELDMARK_DATA,data}/foil/foilv1.0_test_2017.json
  images: ${oc.env:FIELDMARK_DATA,data}/foil/images
  sugarcrepe: null
  max_photos: 500
