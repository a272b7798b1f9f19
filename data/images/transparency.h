#pragma once

#include "data/image.h"

namespace fovea {

/// Gives each fully transparent pixel the colour of the nearest one that shows. Otherwise whatever
/// colour is hidden there would seep out as a fringe when the image is resized.
Image with_hidden_colours_replaced(Image image);

}  // namespace fovea
