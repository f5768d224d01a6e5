# Birds, on top of english.yaml.
attributes:
  other:
    webbed: []
    colorful: [colourful]
    iridescent: []
    fluffy: []

whole: [plumage, bodied]

parts:
  beak: [bill, beck, beek, billed, beaked]
  head: [headed]
  crown: [cap]
  forehead: []
  crest: []
  face: []
  cheek: [malar]
  eye: []
  eyering: [eye ring]
  eyebrow: [superciliary, supercillary, brow]
  nape: []
  neck: []
  throat: [chin]
  breast: [chest, breasted]
  belly: [abdomen, stomach, underbelly, bellied]
  underside: [underparts]
  side: [flank]
  vent: [undertail]
  back: []
  rump: []
  wing: [winged]
  wingbar: [wing bar]
  wingspan: [wing span]
  covert: []
  primary: []
  secondary: []
  tail: [rectrice, retrice, rectice, tailfeather]
  leg: [tarsus, tarsuses, tarsal, thigh]
  foot: [claw, talon]

found_at: {
  crown: head, forehead: head, crest: head, face: head, cheek: head, eyebrow: head, nape: neck, eyering: eye,
  underside: belly, side: belly, wingbar: wing, wingspan: wing, covert: wing, primary: wing, secondary: wing,
  feather: bird,
}

marks: [feather, ring]
