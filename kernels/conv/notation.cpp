// A convolution's shape as text, for the kernel lab and the tuning table.
#include <charconv>
#include <map>
#include <sstream>

#include "kernels/conv/conv.h"
#include "tensor/error.h"

namespace fovea::kernels {
namespace {

std::string pair_text(int64_t height, int64_t width) {
  return height == width ? std::to_string(height) : fmt::format("{}x{}", height, width);
}

/// The NAME=VALUE fields of a shape. Each may be taken once.
class Fields {
 public:
  explicit Fields(const std::string& text) {
    std::istringstream list(text);
    for (std::string field; std::getline(list, field, ',');) {
      std::erase(field, ' ');
      const size_t equals = field.find('=');
      if (equals == std::string::npos) fail("'{}' is not NAME=VALUE", field);
      if (!values_.emplace(field.substr(0, equals), field.substr(equals + 1)).second)
        fail("{} is given twice", field.substr(0, equals));
    }
  }

  int64_t number(const std::string& name) {
    if (!values_.contains(name)) fail("{} is missing", name);
    return parse(name, values_.extract(name).mapped());
  }
  int64_t number(const std::string& name, int64_t otherwise) {
    return values_.contains(name) ? number(name) : otherwise;
  }

  Size2 pair(const std::string& name, Size2 otherwise) {
    if (!values_.contains(name)) return otherwise;
    const std::string text = values_.extract(name).mapped();
    const size_t cross = text.find('x');
    if (cross == std::string::npos) return parse(name, text);
    return {parse(name, text.substr(0, cross)), parse(name, text.substr(cross + 1))};
  }

  void check_all_taken() const {
    if (!values_.empty()) fail("there is no field '{}'", values_.begin()->first);
  }

 private:
  static int64_t parse(const std::string& name, const std::string& text) {
    const int32_t least = name == "pad" ? 0 : 1;
    int32_t value = -1;
    const char* end = text.data() + text.size();
    if (std::from_chars(text.data(), end, value).ptr != end || value < least) {
      fail("{} is '{}', not a whole number from {}", name, text, least);
    }
    return value;
  }

  std::map<std::string, std::string> values_;
};

}  // namespace

std::string ConvProblem::key() const {
  std::string text =
      fmt::format("n={},h={},w={},c={},k={},r={},s={},stride={},pad={}", batch, rows.input,
                  columns.input, in_channels, out_channels, rows.taps, columns.taps,
                  pair_text(rows.stride, columns.stride), pair_text(rows.padding, columns.padding));
  if (rows.dilation * columns.dilation > 1)
    text += ",dilation=" + pair_text(rows.dilation, columns.dilation);
  if (groups > 1) text += fmt::format(",groups={}", groups);
  return fmt::format("{} {}", text, to_string(precision));
}

ConvProblem ConvProblem::parse(const std::string& text) try {
  Fields fields(text);
  const int64_t height = fields.number("h");
  const int64_t window = fields.number("r");
  const int64_t groups = fields.number("groups", 1);
  const Shape input{fields.number("n"), height, fields.number("w", height), fields.number("c")};
  const Shape weight{fields.number("k"), window, fields.number("s", window), input[3] / groups};
  const ConvGeometry geometry{fields.pair("stride", 1),
                              fields.pair("pad", {weight[1] / 2, weight[2] / 2}),
                              fields.pair("dilation", 1), groups};
  fields.check_all_taken();
  return from(input, weight, geometry);
} catch (const Error& error) {
  fail("cannot use the shape '{}': {}; write it as n=32,h=56,c=64,k=64,r=3", text, error.what());
}

}  // namespace fovea::kernels
