base: cub/explain
description: cub/explain as far as its explainer.
main: classifier
stages:
  critic: null
  select: null
