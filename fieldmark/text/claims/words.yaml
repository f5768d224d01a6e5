# English that the claim parser needs. These lists decide what is asked, never the answer: any noun, adjective or verb
# that is not here is judged. Nouns and verbs are lemmas.

# The photo itself: "the image shows", "a close-up of".
pictures: [image, picture, photo, photograph, scene, shot, view, snapshot, closeup, up, portrait, composition]

# Nouns that say where: "in front of", "in the background".
places: [
  front, top, side, middle, center, centre, edge, back, end, corner, bottom, base, left, right, rear, inside, outside,
  background, foreground, backdrop, distance, vicinity, midst, surface, part, portion, area, direction, length, rest,
]

# Nouns before "of" that only measure the next one. `groups` say that there are several.
groups: [
  group, bunch, number, couple, crowd, herd, flock, pack, lot, team, row, line, variety, assortment, collection, dozen,
  plenty, array, fleet, trio, series, swarm,
]
measures: [pair, piece, slice, kind, type, sort, set, bit, amount, mix, pile, stack, body, patch, tuft, total, none]

# Names whose last word alone is another thing.
compounds: [
  hot dog, remote control, teddy bear, french fry, high heel, high chair, stuffed animal, soft drink, green bean,
  sweet potato, polar bear, flat screen, double decker, living room, dining room, dining table, parking lot,
]
# Nouns that look like verbs.
ing_nouns: [
  building, painting, ceiling, railing, clothing, wing, ring, swing, string, icing, frosting, topping, dressing, awning,
  siding, flooring, lighting, seating, bedding, wedding, drawing, carving, crossing, stocking, earring, king, pudding,
  filling, lettering, marking, covering, opening, fencing, netting, casing, housing, shelving, coloring,
]

several: [several, many, multiple, numerous, few, some, various]
single: [single, lone, solitary, sole]
# Colours that are also things.
coloured_things: [orange, cream, ginger, violet, charcoal, lilac]
# Before one of these a colour names a kind, whatever the packet looks like.
named_by_colour: [tea, coffee, wine, juice, sugar, pepper, chocolate, rice, cheese, bread, bean, lentil, olive, vinegar]
shades: [dark, light, bright, pale, deep]
numbers: [
  zero, one, two, three, four, five, six, seven, eight, nine, ten, eleven, twelve, thirteen, fourteen, fifteen, sixteen,
  seventeen, eighteen, nineteen,
]
tens: [twenty, thirty, forty, fifty, sixty, seventy, eighty, ninety]
multiples: {dozen: 12, hundred: 100, thousand: 1000}

# What cannot be seen. So are nouns with one of these endings, unless they are `concrete`.
abstract: [
  atmosphere, mood, feel, feeling, sense, vibe, scene, moment, time, day, year, hour, minute, life, world, way, thing, fun,
  joy, love, care, effort, skill, talent, style, focus, attention, interest, purpose, use, need, idea, theme, story,
  detail, element, aspect, feature, touch, depth, scale, size, shape, color, colour, contrast, charm, beauty, appeal,
  energy, spirit, comfort, warmth, peace, safety, health, leisure, pleasure, adventure, journey, trip, event, task,
  process, progress, turn, break, chance, challenge, success, result, effect, example, fact, level, order, place, space,
  setting, surrounding, sight, look, figure, subject, object, item, individual, company, bond, expertise, support,
  culture, history, tradition, nature, manner, pace, speed, motion, stage, state, form, role, goal, topic, matter,
  viewer, other, one, glimpse, range, choice, technique, lifestyle, destination, arrival, departure, work, today,
]
abstract_endings: [ness, ity, ism, nship, dship, rship, tion, sion, ance, ence, ment, ency, hood]
concrete: [
  city, station, television, intersection, decoration, construction, vegetation, illustration, reflection, lotion,
  mansion, junction, formation, workstation, playstation, fence, ambulance, entrance, appliance, audience, residence,
  dance, apartment, equipment, pavement, instrument, monument, garment, condiment, cement, ornament, basement,
  advertisement, document, compartment, embankment, hood, neighborhood, neighbourhood, harness, vanity, carnation,
  dalmatian, currency,
]

# Adjectives that point or praise.
opinions: [
  other, same, different, first, second, third, last, next, own, main, central, overall, entire, whole, such, more, most,
  additional, certain, particular, specific, nearby, visible, present, able, ready, about, only, respective, further,
  beautiful, nice, good, great, lovely, pretty, cute, adorable, attractive, stunning, amazing, wonderful, perfect,
  interesting, exciting, unique, unusual, typical, special, impressive, majestic, charming, pleasant, delicious, tasty,
  enjoyable, memorable, favorite, favourite, important, popular, peaceful, serene, calm, cozy, comfortable, lively,
  dynamic, inviting, engaging, friendly, picturesque, scenic, likely, possible, significant, prominent, engaged, focused,
]

# Words on a picture's style or quality.
styles: [
  masterpiece, quality, resolution, highres, lowres, absurdres, hd, uhd, hdr, detailed, details, intricate, realistic,
  photorealistic, hyperrealistic, cinematic, aesthetic, dramatic, moody, candid, epic, vibrant, minimalist, winning,
  art, artwork, clipart, render, rendering, illustration, photography, artstation, watermark, stock, dslr, lens,
  bokeh, blur, blurry, blurred, focus, grain, exposure, contrast, lighting, angle, macro, profile, scenery, solo, body,
  media, signature, wallpaper, tracing, ratio, deviantart, pixiv,
]

# A line with one of these is a sentence, and no tag or title.
prose: [a, an, the, is, are, was, were, has, have, and, or, but, while, this, that, there, it, its, his, her, their]
# A title has none of these.
scenes: [of, "on", at, from, over, under, near, behind, beside, above, below, through, into, during, next]
# What a title says to buyers: who it is for, its size, the offer and the model.
audiences: [mens, womens, ladies, boys, girls, kids, childrens, toddler, unisex]
sizes: [
  size, xxs, xs, s, m, l, xl, xxl, xxxl, mm, cm, inch, inches, ft, g, kg, oz, lb, lbs, ml, litre, liter, gb, tb, pack, pcs,
  cu, uk, us, eu,
]
selling: [
  new, used, sale, free, shipping, condition, premium, genuine, authentic, original, best, set, pro, max, ultra, plus,
  series, edition, gen, ii, iii, iv, nwt,
]

# What these show is read, and not seen.
charts: [chart, graph, plot, diagram, histogram, infographic, scatterplot, spreadsheet, dashboard]
# Right beside one of these, quoted words are writing in the photo. Otherwise they may be a name or speech.
writing: [
  say, read, write, print, spell, mark, label, title, head, caption, inscribe, engrave, embroider, paint, display, word,
  text, letter, lettering, writing, heading, headline, number, slogan, message, phrase, inscription, brand,
]
written_on: [sign, banner, poster, page, cover, screen, sticker, plaque, billboard, board, logo, shirt, mug]

# A clause with one of these is a guess.
hedges: [possibly, likely, perhaps, probably, maybe, presumably, seemingly, potentially, might, may, could, would, should, will]
# What follows these verbs is the writer's conclusion.
concluding: [
  suggest, indicate, imply, evoke, convey, symbolize, emphasize, highlight, ensure, contribute, demonstrate, allow, pretend,
]
# Verbs that say nothing that can be seen, though their objects may be.
mental: [
  enjoy, want, love, like, think, hope, wish, know, believe, feel, appreciate, admire, experience, spend, intend, plan,
  engage, participate, involve, belong, own, seem, appear, try, attempt, prepare, get, begin, start, continue,
]
# Verbs that only say that a thing is there: "a clock can be seen on the wall".
presenting: [be, see, locate, situate, position, place, find, show, depict, feature, capture, showcase, include, picture]

# A claim of one of these is also put as "what color is it?". Each is `answer: [other words for it]`.
colours:
  black: []
  white: [cream, ivory]
  gray: [grey, silver, charcoal]
  brown: [tan, beige]
  red: [maroon, burgundy, crimson, scarlet]
  orange: [ginger]
  yellow: [gold, golden]
  green: []
  blue: [navy, indigo, teal, turquoise]
  purple: [violet, lilac, mauve]
  pink: [fuchsia, magenta]
# Pairs of colours that two people may give to the same thing.
near_colours: [
  [black, gray], [gray, white], [gray, brown], [brown, orange], [orange, yellow], [orange, red], [red, pink],
  [pink, purple], [purple, blue],
]
