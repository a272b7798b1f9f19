#include "models/files/pytorch/pickle.h"

#include <map>

#include "models/files/pytorch/bytes.h"

namespace fovea::pytorch {
namespace {

using Kind = Object::Kind;

/// A state dict takes some 60 steps for each tensor.
constexpr int64_t kMostSteps = 2'000'000;

/// The opcodes' names in the comments are those of Python's pickletools.
class Unpickler {
 public:
  explicit Unpickler(std::string_view& bytes) : bytes_(bytes) {}

  Pickle run() {
    for (auto code = take<uint8_t>(bytes_); code != '.'; code = take<uint8_t>(bytes_)) {
      count_steps(1);
      if (!push_value(code) && !build_container(code) && !note_call(code) && !keep_books(code))
        fail("its pickle has the opcode {:#04x}, which no state dict needs", code);
    }
    pickle_.root = pop();
    return std::move(pickle_);
  }

 private:
  bool push_value(uint8_t code) {
    switch (code) {
      case 'K': return push_integer(take<uint8_t>(bytes_));               // BININT1
      case 'M': return push_integer(take<uint16_t>(bytes_));              // BININT2
      case 'J': return push_integer(take<int32_t>(bytes_));               // BININT
      case 0x8a: return push_long(take(bytes_, take<uint8_t>(bytes_)));   // LONG1
      case 0x88:                                                          // NEWTRUE
      case 0x89: return push_integer(code == 0x88 ? 1 : 0);               // NEWFALSE
      case 'U':                                                           // SHORT_BINSTRING
      case 'C':                                                           // SHORT_BINBYTES
      case 0x8c: return push_text(take(bytes_, take<uint8_t>(bytes_)));   // SHORT_BINUNICODE
      case 'T':                                                           // BINSTRING
      case 'B':                                                           // BINBYTES
      case 'X': return push_text(take(bytes_, take<uint32_t>(bytes_)));   // BINUNICODE
      case 0x96: return push_text(take(bytes_, take<uint64_t>(bytes_)));  // BYTEARRAY8
      case 'G': take<double>(bytes_); [[fallthrough]];                    // BINFLOAT
      case 'N': return push({});                                          // NONE
      default: return false;
    }
  }

  bool build_container(uint8_t code) {
    switch (code) {
      case ']':                                                                      // EMPTY_LIST
      case 0x8f:                                                                     // EMPTY_SET
      case ')': return push({Kind::List});                                           // EMPTY_TUPLE
      case '}': return push({Kind::Dictionary});                                     // EMPTY_DICT
      case 0x85:                                                                     // TUPLE1
      case 0x86:                                                                     // TUPLE2
      case 0x87: return push({.kind = Kind::List, .items = pop_last(code - 0x84)});  // TUPLE3
      case 0x91:                                                                     // FROZENSET
      case 't': return push({.kind = Kind::List, .items = pop_to_mark()});           // TUPLE
      case 'a': return extend(Kind::List, pop_last(1));                              // APPEND
      case 0x90:                                                                     // ADDITEMS
      case 'e': return extend(Kind::List, pop_to_mark());                            // APPENDS
      case 's': return extend(Kind::Dictionary, pop_last(2));                        // SETITEM
      case 'u': return extend(Kind::Dictionary, pop_to_mark());                      // SETITEMS
      default: return false;
    }
  }

  bool note_call(uint8_t code) {
    switch (code) {
      case 'c':  // GLOBAL
        push_text(take_line());
        push_text(take_line());
        [[fallthrough]];
      case 0x93: return push({.kind = Kind::Name, .items = pop_last(2)});   // STACK_GLOBAL
      case 0x81:                                                            // NEWOBJ
      case 'R': return push_call(pop_last(2));                              // REDUCE
      case 'b': pop(); return true;                                         // BUILD
      case 'Q': return push({.kind = Kind::Stored, .items = pop_last(1)});  // BINPERSID
      default: return false;
    }
  }

  bool keep_books(uint8_t code) {
    switch (code) {
      case 0x80: take<uint8_t>(bytes_); break;            // PROTO
      case 0x95: take<uint64_t>(bytes_); break;           // FRAME
      case '(': marks_.push_back(stack_.size()); break;   // MARK
      case 'q': remember(take<uint8_t>(bytes_)); break;   // BINPUT
      case 'r': remember(take<uint32_t>(bytes_)); break;  // LONG_BINPUT
      case 0x94: remember(memo_.size()); break;           // MEMOIZE
      case 'h': recall(take<uint8_t>(bytes_)); break;     // BINGET
      case 'j': recall(take<uint32_t>(bytes_)); break;    // LONG_BINGET
      default: return false;
    }
    return true;
  }

  bool push(Object object) {
    stack_.push_back(static_cast<int>(pickle_.objects.size()));
    pickle_.objects.push_back(std::move(object));
    return true;
  }
  bool push_integer(int64_t value) { return push({Kind::Integer, value}); }
  bool push_text(std::string_view text) { return push({.kind = Kind::Text, .text = text}); }

  /// In two's complement.
  bool push_long(std::string_view digits) {
    if (digits.empty() || digits.size() > sizeof(int64_t)) return push({});
    int64_t value = static_cast<int8_t>(digits.back()) < 0 ? -1 : 0;
    std::memcpy(&value, digits.data(), digits.size());
    return push_integer(value);
  }

  /// Python 2 gave an OrderedDict its items as a list of pairs, where Python 3 sets them later.
  bool push_call(const std::vector<int>& parts) {
    const Object& callee = pickle_.objects[parts[0]];
    const Object& arguments = pickle_.objects[parts[1]];
    if (callee.kind != Kind::Name || pickle_.item(callee, 1, Kind::Text).text != "OrderedDict" ||
        arguments.items.empty())
      return push({.kind = Kind::Call, .items = parts});
    const Object& pairs = pickle_.item(arguments, 0, Kind::List);
    count_steps(std::ssize(pairs.items));
    std::vector<int> items;
    for (size_t i = 0; i < pairs.items.size(); ++i) {
      const std::vector<int>& pair = pickle_.item(pairs, i, Kind::List).items;
      if (pair.size() != 2) fail_malformed();
      items.insert(items.end(), pair.begin(), pair.end());
    }
    return push({.kind = Kind::Dictionary, .items = items});
  }

  /// An object of any class that is given items, such as an OrderedDict, counts as that container.
  bool extend(Kind kind, const std::vector<int>& items) {
    Object& container = pickle_.objects[top()];
    if (container.kind == Kind::Call) container = {kind};
    if (container.kind != kind || (kind == Kind::Dictionary && items.size() % 2 != 0))
      fail_malformed();
    container.items.insert(container.items.end(), items.begin(), items.end());
    return true;
  }

  int top() const {
    if (stack_.empty()) fail_malformed();
    return stack_.back();
  }
  int pop() { return pop_last(1).front(); }

  std::vector<int> pop_last(size_t count) {
    if (count > stack_.size()) fail_malformed();
    std::vector<int> items(stack_.end() - static_cast<ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  std::vector<int> pop_to_mark() {
    if (marks_.empty() || marks_.back() > stack_.size()) fail_malformed();
    const size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return pop_last(count);
  }

  void remember(size_t key) { memo_[key] = top(); }
  void recall(size_t key) {
    if (!memo_.contains(key)) fail_malformed();
    stack_.push_back(memo_[key]);
  }

  std::string_view take_line() {
    const std::string_view line = take(bytes_, bytes_.find('\n'));
    take(bytes_, 1);
    return line;
  }

  void count_steps(int64_t steps) {
    steps_ += steps;
    if (steps_ > kMostSteps) fail("its pickle takes over {} steps", kMostSteps);
  }

  [[noreturn]] static void fail_malformed() { fail("its pickle is malformed"); }

  std::string_view& bytes_;
  Pickle pickle_;
  std::vector<int> stack_;
  std::vector<size_t> marks_;
  std::map<size_t, int> memo_;
  int64_t steps_ = 0;
};

}  // namespace

const Object& Pickle::item(const Object& of, size_t index, Kind kind) const {
  if (index >= of.items.size() || objects[of.items[index]].kind != kind)
    fail("its pickle is not laid out as torch.save lays one out");
  return objects[of.items[index]];
}

Pickle read_pickle(std::string_view& bytes) { return Unpickler(bytes).run(); }

}  // namespace fovea::pytorch
