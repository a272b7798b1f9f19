// Python's pickle format, as data. A pickle is a program for a stack machine, and Python calls the
// functions that it names. This reader only writes down that they would be called.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace fovea::pytorch {

/// Objects refer to one another by their places in a Pickle, and may do so in circles.
struct Object {
  enum class Kind : uint8_t {
    Other,  ///< None, a float or anything else whose value is of no use here.
    Integer,
    Text,
    List,        ///< Or a tuple.
    Dictionary,  ///< Its items are a key, its value, the next key, and so on.
    Name,        ///< Of a function or a class. Its items are the module's name and its own.
    Call,        ///< Its items are what is called, and the arguments.
    Stored,      ///< Its one item says what to find outside the pickle.
  };

  Kind kind = Kind::Other;
  int64_t integer = 0;
  std::string_view text = {};
  std::vector<int> items = {};
};

struct Pickle {
  /// An item of a given kind. Throws if there is none.
  const Object& item(const Object& of, size_t index, Object::Kind kind) const;

  std::vector<Object> objects;
  int root = 0;
};

/// Reads one pickle, and takes it off the front of `bytes`. The result's texts point into them.
Pickle read_pickle(std::string_view& bytes);

}  // namespace fovea::pytorch
