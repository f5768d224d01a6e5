# Model-labelled, from the photos and before any score was seen: what follows "this flower has", for two test photos a class.
artichoke/image_04088.jpg: thin purple petals and green leaves
artichoke/image_04092.jpg: thin purple petals and a green stem
barbeton daisy/image_02211.jpg: long pink petals and a black centre
barbeton daisy/image_02218.jpg: white petals, a yellow centre and green leaves
bishop of llandaff/image_02754.jpg: red petals and a yellow centre
bishop of llandaff/image_02755.jpg: red petals, a yellow centre and dark leaves
buttercup/image_04627.jpg: round yellow petals and a green stem
buttercup/image_04632.jpg: five yellow petals and yellow stamens
colt's foot/image_04001.jpg: thin yellow petals and a yellow centre
colt's foot/image_04002.jpg: thin yellow petals
common dandelion/image_06307.jpg: many thin yellow petals
common dandelion/image_06309.jpg: thin yellow petals and a yellow centre
english marigold/image_05147.jpg: yellow petals and a dark red centre
english marigold/image_05148.jpg: yellow and orange petals and green leaves
fritillary/image_03370.jpg: white petals and a green stem
fritillary/image_03372.jpg: white petals and a thin green stem
marigold/image_04954.jpg: ruffled orange petals and dark green leaves
marigold/image_04957.jpg: ruffled orange petals
peruvian lily/image_04244.jpg: pink and white petals and green leaves
peruvian lily/image_04245.jpg: pink petals with yellow patches
poinsettia/image_01491.jpg: large red petals and a yellow centre
poinsettia/image_01502.jpg: pointed pink petals
primula/image_03648.jpg: yellow petals and green leaves
primula/image_03649.jpg: small orange petals
purple coneflower/image_03830.jpg: long purple petals and an orange centre
purple coneflower/image_03831.jpg: long pink petals and a brown centre
rose/image_01175.jpg: pink petals and a green leaf
rose/image_01180.jpg: red petals and green leaves
ruby-lipped cattleya/image_04327.jpg: purple petals and a dark purple lip
ruby-lipped cattleya/image_04333.jpg: red petals and large green leaves
snapdragon/image_03095.jpg: yellow and green petals
snapdragon/image_03100.jpg: small yellow petals
sunflower/image_05401.jpg: yellow petals and a large brown centre
sunflower/image_05402.jpg: yellow petals, a brown centre and green leaves
sweet william/image_03460.jpg: pink and white petals and white stamens
sweet william/image_03472.jpg: small white petals
sword lily/image_02318.jpg: pink and white petals
sword lily/image_02324.jpg: pale yellow petals and a red centre
wallflower/image_00975.jpg: red petals and green leaves
wallflower/image_00983.jpg: orange petals and a green centre
