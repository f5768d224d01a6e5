# What every lexicon starts from. Each entry is `name: [other words for it]`.
attributes:
  colour:
    black: [blackish]
    white: [whitish]
    grey: [gray, greyish, grayish, silver, charcoal]
    brown: [brownish]
    tan: [beige, buff, taupe]
    cream: []
    red: [reddish, crimson, scarlet]
    orange: [orangish, orangey]
    yellow: [yellowish, gold, golden]
    green: [greenish, olive, lime]
    blue: [bluish, blueish, navy, teal, turquoise]
    purple: [purplish, violet, lavender]
    pink: [pinkish]
    rust: [rusty, rufous]
  size:
    large: [big, huge, larger]
    medium: []
    small: [little, tiny, smaller]
  length:
    long: [longer, elongated]
    short: [stubby, shorter]
  width:
    thick: [stout, fat, wide, broad, plump]
    thin: [narrow, skinny, slender, slim]
  shape:
    pointed: [pointy, sharp]
    curved: [hooked]
    straight: []
    flat: []
    blunt: []
    round: [rounded, circular]
    triangular: [conical]
  pattern:
    spotted: [speckled, mottled, dotted]
    striped: [streaked, barred]
    multicolored: [multicoloured, multi]

# A flip swaps an attribute for any other of its kind, except one that is too near to be wrong.
near:
  - [brown, tan, rust]
  - [white, cream]
  - [tan, cream, yellow]
  - [red, orange, rust]
  - [red, pink]
  - [large, medium]
  - [medium, small]
  - [pointed, curved, triangular]
  - [pointed, straight, triangular]
  - [straight, flat, blunt]
  - [curved, round, blunt]
  - [spotted, striped, multicolored]

# Other names for the subject as a whole.
whole: [body]

# Parts, as `name: [other words for it]`. Plurals need no entry.
parts: {}

# For a part that the grounder does not know well, a larger one to look for: `crown: head`.
found_at: {}

# Nouns that only qualify a part before them ("tail feathers"), and are parts when they stand alone.
marks: [patch, spot, stripe, streak, speckle, marking, tip, accent, bar, line, band, dot, edge]

# Kept in a phrase, and never judged.
shades: [
  light, dark, bright, pale, deep, vivid, vibrant, dull, darker, lighter, jet, "off", shiny, glossy, very, slight,
  upper, lower, inner, outer,
]

# Passed over as if they were not there.
fillers: [
  colored, coloured, sized, shaped, looking, mostly, primarily, mainly, predominantly, completely, entirely, all, almost,
  solid, slightly, somewhat, rather, fairly, extremely, relatively, nearly, also, particular, beautiful, pretty, distinct,
  distinctive, downward, overall, both,
]

# Never part of a phrase, whatever the tagger says.
others: [
  this, it, has, have, had, having, color, colour, colors, colours, coloring, coloration, size, in, "on", at, to, as, by,
  for, from, into, over, along, around, near, under, above, below, across, throughout, down, up, out, except, but, while,
  or, than, well, some, most, rest, compared, covering, covered, top, bottom, end, shades, tones, there, s, other, like,
  features, curves, length, proportion, comparison, relative, entire, whole, mix, mixture, bit, hint, two, one,
  appearance, area, pattern, part, set, few, different, unique,
]
