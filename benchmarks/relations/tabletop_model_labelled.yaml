# What happens in tabletop/bottles.mp4 (Intel, intel-iot-devkit/sample-videos, CC BY 4.0).
# Model-labelled, from frames 0.1 s apart. Times are seconds. A bottle is taken when its base leaves
# the table, and returned when its base meets it. `hand` is when the hand that does it is in view.
places: {left: 90, middle: 315, right: 540} # x of each bottle's centre in the first frame
events:
  - {bottle: left, what: taken, time: 6.7, hand: [5.7, 7.0]}
  - {bottle: left, what: returned, time: 12.4, hand: [11.5, 13.5]}
  - {bottle: middle, what: taken, time: 17.3, hand: [15.9, 17.7]}
  - {bottle: left, what: taken, time: 17.4, hand: [15.9, 17.7]}
  - {bottle: middle, what: returned, time: 23.5, hand: [22.3, 24.5]}
  - {bottle: left, what: returned, time: 28.1, hand: [27.5, 29.0]}
  - {bottle: right, what: taken, time: 31.7, hand: [30.9, 31.9]}
  - {bottle: right, what: returned, time: 36.2, hand: [35.2, 36.7]}
