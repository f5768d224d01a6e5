base: cub/explain
description: cub/explain as far as its explainer.
main: classifier
stages:
  regions: null
  critic: null
  select: null
