#pragma once

namespace fovea {

/// A silent process prints errors, but no warnings, progress or results. Of several ranks, all but
/// the first are silent.
void set_silent(bool silent);
bool is_silent();

}  // namespace fovea
