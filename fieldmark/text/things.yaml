# Everyday objects. Any noun is scored against them, and corrections are chosen among them.
# A noun need not be here to be judged. Names joined by / do not contradict each other.
things:
  person: >-
    person/man/woman/boy/girl/child/kid/baby/toddler/lady/guy/adult/teenager/player/skier/surfer/skateboarder/snowboarder/rider/batter/catcher/umpire/pitcher/chef/worker/officer/astronaut/pedestrian/passenger/family/crowd/male/female/friend/mother/father/bride/groom/soldier/student/doctor
  animal: >-
    dog/puppy, cat/kitten/kitty, horse/pony, cow/cattle/bull/calf/ox, sheep/lamb/ram, goat, pig, donkey, camel, deer,
    elephant, giraffe, zebra, bear/polar bear/panda, lion, tiger, monkey, fox, wolf, rabbit, squirrel, rhino, kangaroo,
    bird/duck/goose/swan/seagull/pigeon/parrot/owl/eagle/penguin/ostrich/hen, fish, turtle, snake, lizard, frog,
    butterfly, bee, spider, dolphin
  vehicle: >-
    car/taxi/suv/van/jeep, truck/fire truck/pickup/trailer, bus, train/tram/locomotive/subway/trolley/train car,
    motorcycle/motorbike/scooter/moped/bike, bicycle/bike, airplane/plane/jet/airliner/aircraft/jetliner, helicopter,
    boat/ship/sailboat/canoe/kayak/ferry, tractor, cart/carriage/wagon, rocket/space shuttle, stroller, wheelchair
  street: >-
    bench, hydrant/fire hydrant, traffic light/stop light/stoplight/street light, sign/stop sign/street sign/billboard,
    parking meter/meter, fence, pole/lamp post, flag, statue, fountain, mailbox, trash can, tent, ladder
  food: >-
    pizza, sandwich/burger/hamburger/sub, hot dog/hotdog/sausage, cake/cupcake, donut/doughnut/pastry, cookie, pie,
    bread/toast/bun/bagel, salad, soup, pasta/noodle, rice, egg, cheese, meat/steak/bacon/ham, french fries/fries,
    ice cream, banana, apple, orange, lemon, strawberry, grape, pear, pineapple, watermelon, broccoli, carrot, tomato,
    potato, pumpkin, onion, mushroom, lettuce, corn, cucumber
  kitchenware: >-
    cup/mug/coffee cup/teacup, glass/wine glass, bottle, bowl, plate/dish/saucer/platter/tray, fork, knife, spoon,
    chopstick, pot/pan, kettle/teapot, jar, napkin, cutting board
  appliance: >-
    refrigerator/fridge/freezer, oven/stove, microwave, toaster, sink, dishwasher, blender, washing machine,
    coffee maker, fan, faucet
  furniture: >-
    table/desk/counter/countertop/coffee table/dining table, chair/stool/armchair, couch/sofa, bed/mattress/crib,
    toilet/urinal/toilet bowl, bathtub/tub/bath, shower, shelf/bookshelf/bookcase, cabinet/cupboard/dresser/drawer, lamp, mirror,
    pillow/cushion, blanket, rug/carpet, curtain, fireplace, door, window
  electronics: >-
    laptop/computer, television/tv/monitor/screen/computer, keyboard, mouse/computer mouse,
    phone/cell phone/cellphone/smartphone/telephone, remote/remote control/controller, camera, tablet, speaker, printer,
    headphone, microphone
  household: >-
    clock, vase, book/magazine/notebook, scissors, teddy bear/stuffed animal/doll/bear, toothbrush, hair drier/hair dryer/drier,
    candle, towel, toilet paper, box, basket, bucket, pen/pencil, newspaper, balloon, hammer
  instrument: guitar, piano, drum, violin, trumpet
  accessory: >-
    umbrella/parasol, tie/necktie/bow tie, backpack/bag, handbag/purse/bag, suitcase/luggage/bag, hat/cap, helmet,
    sunglasses/goggles/eyeglasses, scarf, watch, necklace
  clothing: shirt/t-shirt/jersey/sweater, jacket/coat/suit, dress/skirt, pants/jeans/shorts, shoe/boot/sneaker
  sport: >-
    ball/soccer ball/tennis ball/football, bat/baseball bat, glove/mitt/baseball glove, racket/racquet/tennis racket,
    skateboard, surfboard, snowboard, ski, kite/parachute, frisbee/disc, sled
  outdoors: tree/palm tree, plant/bush, flower/rose/bouquet, rock/stone, building/house/tower/church/clock tower, bridge

# Words for a whole group. Nothing in the group contradicts them.
general:
  {animal: animal, pet: animal, vehicle: vehicle, food: food, meal: food, fruit: food, vegetable: food, veggie: food,
   dessert: food, appliance: appliance, furniture: furniture, utensil: kitchenware, device: electronics, board: sport}

colours: black, white, grey/gray/silver, brown/tan/beige, red, orange, yellow/gold, green, blue, purple, pink

# Nouns that a box cannot confirm: amounts, positions, times, events, places, drinks, and the photo itself.
unjudged: >-
  group, couple, pair, bunch, herd, flock, lot, number, variety, assortment, set, row, line, pile, stack, piece, slice,
  half, part, bit, kind, type, sort, collection, array, series, dozen, amount, side, front, back, top, bottom, middle,
  center, centre, edge, corner, end, left, right, rear, inside, outside, interior, exterior, distance, background,
  foreground, surface, area, spot, place, space, way, direction, position, view, scene, setting, photo, photograph,
  picture, image, shot, close, closeup, snapshot, day, night, time, morning, afternoon, evening, sunset, dusk, winter,
  summer, weather, light, lighting, sunlight, sun, shade, shadow, reflection, color, colour, style, pattern, design,
  shape, size, detail, thing, item, object, stuff, something, someone, one, other, game, match, trick, party, event,
  show, display, break, action, motion, air, sky, cloud, ground, floor, wall, ceiling, room, kitchen, bathroom, bedroom,
  restroom, living, dining, office, restaurant, store, shop, market, home, hotel, city, town, street, road, highway,
  intersection, sidewalk, parking, traffic, station, stop, track, platform, airport, runway, park, field, court, zoo,
  enclosure, yard, farm, pasture, forest, wood, wild, hill, hillside, mountain, slope, beach, shore, ocean, sea, lake,
  river, water, wave, body, grass, snow, sand, dirt, rain, tennis, baseball, soccer, sport, video, lunch, dinner,
  breakfast, atmosphere, mood, expression, appearance, landscape, environment, scenery, moment, activity, name, text,
  hand, head, face, mouth, hair, foot, leg, arm, eye, nose, lap, roof, rail, path, trail, lawn, garden, country,
  valley, desert, doorway, curb, pavement, horizon, flight, ride, walk, work, rest, focus, portrait, topping, seat, drink, coffee,
  espresso, tea, wine, beer, juice, milk
