#include "data/text.h"

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/trim.hpp>

namespace fovea {

std::string lowercase(std::string text) {
  boost::to_lower(text);
  return text;
}

std::string trimmed(std::string_view text) { return boost::trim_copy(std::string(text)); }

}  // namespace fovea
