# Captions in several styles, written and labelled by a model from training and dev photos, before any score was seen.
# Each line is a pair: `{this>that}` is `this` in the true caption, and `that` in the false one.
title:
  objects/clothes/train/dress/445b88ae.jpg:
    - Girls' {Pleated>Floral Lace} School Pinafore Dress, Grey, Age 10-11
    - "{Sleeveless>Long Sleeve} Button Front Dress - Size S"
  objects/clothes/train/dress/cbe6e954.jpg:
    - Zara Tiered Maxi Dress with 3/4 Sleeves | {Blue>Yellow} | UK 12
    - Women's {long blue dress>blue denim shorts}
  objects/clothes/train/hat/dbe95ee4.jpg:
    - Unisex Cotton {Cadet Cap>Cowboy Boots} (One Size)
    - "{Plain>Camouflage} Cap for Men and Women"
  objects/clothes/train/hat/2b41e15b.jpg:
    - Embroidered Logo Baseball Cap, {Black>Green}/White
    - NEW Men's Adjustable {Sports Cap>Knitted Beanie} - Free Shipping
  objects/clothes/train/longsleeve/bcd23e8c.jpg:
    - Men's {Long Sleeve>Sleeveless} Henley Top in Heather Grey, XL
    - "{Grey>Purple} Cotton Pullover"
  objects/clothes/train/longsleeve/cece24c0.jpg:
    - Vintage 90s {Bomber Jacket>Evening Gown} Black Size M
    - Lightweight zip-up jacket, {black>orange}
  objects/clothes/train/outwear/f6985af3.jpg:
    - Toddler Girls Waterproof Hooded Ski Jacket - {Hot Pink>Navy} - 3T
    - Kids {Winter Coat with Hood>Leopard Print Swimsuit}
  objects/clothes/train/outwear/29a9daae.jpg:
    - Men's {Faux Leather>Blue Denim} Biker Jacket | Zip Pockets | Good Condition
    - "{Black>White} leather jacket, size L, used"
  objects/clothes/train/pants/eed449e5.jpg:
    - H&M Drawstring Jogger {Pants>Jacket}, Dusty Pink, 140 cm
    - Ladies' {Pink>Black Striped} Sweatpants
  objects/clothes/train/pants/02075c73.jpg:
    - Floral Embroidered Skinny {Jeans>Blouse} - Dark Blue Denim W26 L30
    - Women's {Slim Fit Jeans>Cargo Shorts}
  objects/clothes/train/shirt/a61b4994.jpg:
    - Ralph Lauren Classic Fit {Button-Down Shirt>Hooded Sweatshirt}, Beige
    - Men's {long sleeve>Hawaiian print short sleeve} dress shirt
  objects/clothes/train/shirt/6a545cb3.jpg:
    - "{Striped>Polka Dot} Collared Shirt – Blue & White – Medium"
    - Women's Office Blouse ({Blue>Red})
  objects/clothes/train/shoes/cd2d6757.jpg:
    - Bridal Kitten Heel Pumps, {White>Red}, EU 38
    - Elegant Women's {Court Shoes>Rubber Rain Boots} for Weddings and Parties
  objects/clothes/train/shoes/3e5adb4a.jpg:
    - Clarks Men's {Lace-Up Leather Derby Shoes>Open Toe Beach Sandals}, Black, 9.5 US
    - Formal Oxford Shoes - {Black>Light Brown}
  objects/clothes/train/shorts/69f955dd.jpg:
    - Boys' Quick Dry {Plaid>Floral} Swim Shorts with Pockets
    - Checked board shorts, {blue>pink}
  objects/clothes/train/shorts/c3887802.jpg:
    - Kids Graphic Print Jersey {Shorts>Sweater} Grey 2-Pack
  objects/clothes/train/skirt/cb5910de.jpg:
    - High Waist A-Line Midi Skirt - {Black>Bright Green}
    - Women's {Flared Skirt>Skinny Trousers}, Black, Size 14
  objects/clothes/train/skirt/d312ff8e.jpg:
    - "{Knee Length Pencil>Sequin Tutu} Skirt | Khaki"
  objects/clothes/train/t-shirt/9c365641.jpg:
    - Women's {V-Neck Short Sleeve T-Shirt>Turtleneck Wool Sweater}, Light Pink
    - BASIC COTTON TEE {PINK>BLUE} XS
  objects/clothes/train/t-shirt/868f2efc.jpg:
    - Men's {All-Over Print>Rainbow Striped} Crew Neck T-Shirt, Grey
  objects/groceries/train/Alpro-Fresh-Soy-Milk/7031977c.jpg:
    - Alpro Original {Soya Milk>Potato Chips} 1L
  objects/groceries/train/Bravo-Orange-Juice/11c4560f.jpg:
    - Bravo {Orange Juice Carton>Red Wine Bottle}, 1 Litre
  objects/groceries/train/Granny-Smith/a87ef678.jpg:
    - Fresh {Granny Smith Apples>Cavendish Bananas} (1 kg)
  objects/groceries/train/Conference/8d6eb9b9.jpg:
    - Organic Conference {Pears>Strawberries} - Class I, Loose
  foil_mini/images/000000509819.jpg:
    - Stainless Steel Craft {Scissors>Hammer} 8 Inch
  foil_mini/images/000000038938.jpg:
    - Antique {Wooden Writing Desk with Drawers>Glass Coffee Table}
tags:
  claims/images/000000090891.jpg:
    - market, {bananas>fish}, men, sitting, outdoors, candid, high resolution
    - multiple boys, {banana, fruit>bicycle, snow}, white shirt, day, photorealistic
  claims/images/000000308587.jpg:
    - sea, {kites>hot air balloon}, cloudy sky, coast, waves, wide shot
    - "#kitesurfing #{beach>desert} #clouds #travel #photooftheday"
  claims/images/000000071711.jpg:
    - "{airplane>train}, hangar, museum, indoors, military, vehicle focus, scenery"
  claims/images/000000025393.jpg:
    - "{2boys>2girls}, necktie, {night>day}, street, walking, full body, best quality"
    - men; ties; {pink>green} shirt; crosswalk; city
  claims/images/000000090956.jpg:
    - solo, {skiing>surfing}, {snow>ocean}, red flag, winter, from above, sharp focus, 4k
  claims/images/000000458109.jpg:
    - "{train>bus}, railroad tracks, gravel, window, shadow, no sky"
  claims/images/000000146358.jpg:
    - 1girl, 1boy, wedding dress, {cake>pizza}, flowers, smile, formal, couple
    - Bride, Groom, Wedding Cake, {Roses>Balloons}, Curtains
  claims/images/000000185250.jpg:
    - 1boy, {dog>cat}, frisbee, red shirt, jeans, tree, grass, looking up
    - man, dog, park, {red>yellow} sweater, lawn, daylight, 35mm, film grain
  claims/images/000000412894.jpg:
    - traffic_light, crowd, building, {street>forest}, cloudy_sky, real_world_location
  claims/images/000000230008.jpg:
    - police, {motorcycle>horse}, helmet, uniform, car, bush, from side, (masterpiece:1.2)
  foil_mini/images/000000262682.jpg:
    - no humans, {kitchen>bedroom}, sink, window, green cabinets, tile floor, dark
  foil_mini/images/000000379349.jpg:
    - bed, {stuffed animal>laptop}, picture frame, flowers, {indoors>outdoors}, no people
  foil_mini/images/000000216794.jpg:
    - garden, bushes, tree, {pergola>fountain}, mountains, blue sky, landscape, HDR, trending on artstation
  foil_mini/images/000000488571.jpg:
    - child, mother, {pizza>birthday cake}, {black>blonde} hair, cooking, profile, high contrast
  foil_mini/images/000000175387.jpg:
    - no humans, {toilet>bathtub}, restroom, tiles, door, still life
  foil_mini/images/000000427034.jpg:
    - "{dog>rabbit}, laptop, keyboard, lamp, lying down, depth of field, cute"
    - dachshund, computer, {orange>blue} lampshade, close-up, bokeh
  foil_mini/images/000000511321.jpg:
    - river, boats, ferris wheel, bridge, skyline, {overcast>sunset}, moody, cinematic lighting
  foil_mini/images/000000248441.jpg:
    - 1girl, long hair, {black>blonde} hair, flower crown, horse, beach, dress, upper body
    - woman, {horse>camel}, sand, bridle, portrait, soft light, award winning
  foil_mini/images/000000509819.jpg:
    - scissors, pencil, thread, {cutting mat>coffee cup}, tools, no humans, top view
  foil_mini/images/000000038938.jpg:
    - "{no humans>1girl}, cat, desk, lamp, white wall, simple background, ultra detailed"
    - "{orange>black} cat, drawers, table lamp"
description:
  claims/images/000000090891.jpg:
    - >-
      Several men are gathered at a fruit market. One of them sits in the middle, dressed in white. A man in a checked
      shirt stands on the left. {Bunches of bananas>Rows of bicycles} are piled all around them. The mood is relaxed.
  claims/images/000000071711.jpg:
    - >-
      The photo was taken inside a large hangar with an arched metal roof. Two old {propeller planes>steam locomotives}
      stand on a polished floor. Blue banners hang from the ceiling. An engine is on display between them. A few
      visitors can be seen on the right.
  claims/images/000000025393.jpg:
    - >-
      Two men are walking along a street at night. The taller one wears a white shirt, a dark tie and black trousers.
      His friend has a dark suit and a pink shirt. {Behind them is a pedestrian crossing.>One of them carries a red
      umbrella.} A street lamp glows on the left.
  claims/images/000000146358.jpg:
    - >-
      A bride and groom pose beside their wedding cake. She wears a strapless white gown, and he is in a dark suit. The
      cake has several tiers and is decorated with {red flowers>blue candles}. It stands on a round table with a pale
      cloth. White curtains cover the windows behind them.
  claims/images/000000185250.jpg:
    - >-
      In this image, a man in a red shirt and blue jeans stands on a lawn. A brown and white dog {sits in front of
      him>swims in a pond}, looking up. A yellow frisbee is in the air above them. There is a large tree in the
      background, and a fence runs behind it. The sky is overcast.
  claims/images/000000412894.jpg:
    - >-
      A busy city street is lined with tall white stone buildings. A traffic light shows red and amber. {Many
      pedestrians>A herd of cows} fill the pavement. A round sign hangs on the left. The sky is grey, which gives the
      scene a muted look.
  foil_mini/images/000000262682.jpg:
    - >-
      The image shows a dim kitchen with green cabinets and a wooden countertop. A white sink sits below a bright
      window. On the left there is a stove with a steel hood. The floor is covered in {brown tiles>blue carpet}. Nobody
      is in the room.
  foil_mini/images/000000379349.jpg:
    - >-
      A large stuffed sheep lies on a bare white mattress. The bed has a padded headboard and dark pillows. Framed
      pictures hang on the wall above it. To the right, a wooden nightstand holds {a vase of white flowers>a television}
      and some leaflets. It appears to be a showroom.
  foil_mini/images/000000427034.jpg:
    - >-
      A black and tan dog rests its head on a silver laptop. Its eyes are {open>covered by sunglasses}, and it has long
      floppy ears. The keyboard fills the foreground. Behind the dog is a lamp with an orange shade. A framed picture
      hangs on the yellow wall.
  foil_mini/images/000000511321.jpg:
    - >-
      This photograph captures a wide river under heavy clouds. Two {passenger boats>swans} move across the dark water.
      A bridge spans the river in the distance. On the left, a ferris wheel rises above the skyline. The lighting is
      dramatic.
  foil_mini/images/000000248441.jpg:
    - >-
      A young woman with long dark hair stands next to a horse on a sandy beach. She wears {a crown of flowers>a cowboy
      hat} and a colorful dress. The horse has a light mane and a black bridle. She gently touches its nose. The sky is
      cloudy and the horizon is flat.
  foil_mini/images/000000038938.jpg:
    - >-
      An orange cat crouches on top of an old wooden desk. The desk has several drawers with metal handles. {A small
      lamp with a white shade>A bowl of fruit} stands beside the cat. The wall behind is plain and white. There are no
      people in the picture.
writing:
  objects/groceries/train/Alpro-Fresh-Soy-Milk/7031977c.jpg:
    - A hand holds a carton labelled "{Soya Original>Almond Unsweetened}".
  objects/groceries/train/Alpro-Shelf-Soy-Milk/75ed292c.jpg:
    - A carton with the word “{SOYA>RICE}” on it.
  objects/groceries/train/Arla-Ecological-Medium-Fat-Milk/ce3a7faa.jpg:
    - A carton that says "{eko>Fresh Cream}".
  objects/groceries/train/Arla-Sour-Milk/230eaeb4.jpg:
    - A blue and white carton marked '{Sommarfil>Vanilla Yoghurt}'.
  objects/groceries/train/Arla-Standard-Milk/39bd120b.jpg:
    - Red and white cartons of "{Arla>Nestle}" milk.
  objects/groceries/train/Bravo-Apple-Juice/fa80a113.jpg:
    - A green carton reads "{Bravo>Tropicana}".
  objects/groceries/train/Bravo-Orange-Juice/11c4560f.jpg:
    - Someone holds a yellow carton with "{BRAVO>SUNNY}" in white letters.
  objects/groceries/train/Garant-Ecological-Standard-Milk/9f4445fd.jpg:
    - Two cartons printed with "{Ekologisk Mjölk>Whole Milk}".
  objects/groceries/train/God-Morgon-Orange-Red-Grapefruit-Juice/d7707b63.jpg:
    - A black carton with the text "{orange & red grapefruit>apple & mango}".
  objects/groceries/train/God-Morgon-Red-Grapefruit-Juice/97311d22.jpg:
    - A carton of juice of the brand "{God Morgon>Minute Maid}".
  objects/clothes/train/shorts/c3887802.jpg:
    - Grey shorts with "{solidstyle>Just Do It}" down one leg.
  foil_mini/images/000000379349.jpg:
    - A mattress with the words "{yourself comfortable>Sale ends today}".
  claims/images/000000458109.jpg:
    - A train with the number "{9867>2140}".
  claims/images/000000412894.jpg:
    - A street with a round sign that says "{Underground>No Parking}".
other_language:
  claims/images/000000185250.jpg:
    - Ein Mann spielt mit {einem Hund>einer Ziege} im Park.
    - Un homme et {son chien>son cheval} sur la pelouse
    - Hombre con camisa {roja>verde} y un perro
    - Uomo con {cane>gatto} in giardino
    - Een man met een {hond>fiets} op het gras
  claims/images/000000146358.jpg:
    - Noivos ao lado do {bolo de casamento>carro}
    - Para młoda obok {tortu>samochodu}
    - Жених и невеста у {торта>машины}
    - ウェディング{ケーキ>カー}の隣の新郎新婦
    - Gelin ve damat {pastanın>arabanın} yanında
  foil_mini/images/000000038938.jpg:
    - "{Katze>Hund}, Schreibtisch, Lampe"
    - En {katt>häst} på ett skrivbord
    - Seekor {kucing>anjing} di atas meja
    - "{chat roux>chien noir} sur un bureau"
    - "{قطة>كلب} على مكتب خشبي"
  objects/clothes/train/skirt/cb5910de.jpg:
    - Damen Rock {Schwarz>Rot} Größe 40
    - Falda midi {negra>roja} de mujer
    - Jupe longue {noire>verte}
    - Gonna {nera>rossa} da donna
    - Spódnica damska {czarna>biała}
