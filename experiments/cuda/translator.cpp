#include "experiments/cuda/translator.h"

#include <algorithm>
#include <set>
#include <utility>

#include "experiments/cuda/tokens.h"
#include "tensor/error.h"

namespace fovea::cuda {
namespace {

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

bool is_qualifier(std::string_view word) {
  return is_one_of(word, {"__global__", "__device__", "__shared__", "__constant__", "__managed__"});
}

bool takes_brackets(std::string_view word) {
  return is_one_of(word, {"__attribute__", "alignas", "decltype", "__launch_bounds__"});
}

/// A declaration that has one of CUDA's qualifiers.
struct Declaration {
  int first = 0;
  int end = 0;  ///< Its semicolon, or a function's opening brace.
  bool is_function = false;
  std::vector<int> names = {};
};

class Translator {
 public:
  explicit Translator(std::string_view source) : tokens_(source) {}

  std::string run() {
    for (int i = 0; i < tokens_.size(); ++i) {
      const std::string_view word = tokens_[i];
      if (is_qualifier(word) && i > done_) translate_declaration(i);
      if (word == "{" && i > scope_end_ && !opens_namespace(i)) scope_end_ = tokens_.partner(i);
      if (is_triple(i, "<") && tokens_[i - 1] != "operator") translate_launch(i);
      if (is_one_of(word, {"cudaLaunchKernel", "cudaLaunchCooperativeKernel"})) drop_cast(i + 2);
      if (word == "__host__" || (word == "__noinline__" && tokens_[i - 1] != "("))
        tokens_.erase(i, i + 1);
      if (word == "static" && i > done_ && is_device_static(i)) translate_declaration(i);
    }
    translate_loops();
    return tokens_.edited_source();
  }

 private:
  bool is_triple(int at, std::string_view sign) const {
    return tokens_[at] == sign && tokens_[at + 1] == sign && tokens_[at + 2] == sign;
  }

  /// A function's static variable, which on the device is in global memory. The function's own
  /// qualifier came first, and a constant needs no declaring.
  bool is_device_static(int at) const {
    return !functions_.empty() && at < tokens_.partner(functions_.back().end) &&
           !is_one_of(tokens_[at + 1], {"const", "constexpr"}) &&
           !is_one_of(tokens_[at - 1], {"const", "constexpr"}) &&
           !has(functions_.back(), "__host__");
  }

  bool opens_namespace(int brace) const {
    int at = brace - 1;
    while (tokens_[at] != "namespace" && (tokens_.is_name(at) || tokens_[at] == "::")) --at;
    return tokens_[at] == "namespace" || tokens_[brace - 2] == "extern";
  }

  /// The other end of the template arguments that open or close here.
  int matching_angle(int at, int direction) const {
    for (int depth = 0; !tokens_[at].empty(); at = tokens_.partner(at) + direction) {
      depth += (tokens_[at] == "<" ? 1 : 0) - (tokens_[at] == ">" ? 1 : 0);
      if (depth == 0) break;
    }
    return at;
  }

  int find_outside_brackets(int at, std::initializer_list<std::string_view> words) const {
    while (at < tokens_.size() && !is_one_of(tokens_[at], words)) at = tokens_.after(at);
    return at;
  }

  int find(const Declaration& declaration, std::string_view word) const {
    return std::min(find_outside_brackets(declaration.first, {word, ";"}), declaration.end);
  }
  bool has(const Declaration& declaration, std::string_view word) const {
    return find(declaration, word) < declaration.end;
  }

  // Launches.

  /// Of the expression that names the kernel, such as `ns::reduce<float, 256>` or `(*table[i])`.
  int start_of_kernel(int at) const {
    while (true) {
      if (tokens_[at - 1] == ")") return tokens_.partner(at - 1);
      while (tokens_[at - 1] == "]" && tokens_.partner(at - 1) < at - 1)
        at = tokens_.partner(at - 1);
      if (tokens_[at - 1] == ">") at = matching_angle(at - 1, -1);
      if (!tokens_.is_name(at - 1) || is_one_of(tokens_[at - 1], {"else", "do", "return"}))
        return at;
      at -= 1;
      if (!is_one_of(tokens_[at - 1], {"::", ".", "->"})) return at;
      at -= 1;
      if (tokens_[at] == "::" && tokens_[at - 1] == ")") return at;
    }
  }

  void translate_launch(int opening) {
    int closing = opening + 3;
    while (!is_triple(closing, ">") || tokens_[closing + 3] != "(") {
      if (tokens_[closing] == ";" || closing >= tokens_.size())
        refuse(opening, "this <<< has no >>> and arguments after it");
      closing = tokens_.after(closing);
    }
    const int start = start_of_kernel(opening);
    const std::string kernel = tokens_.text(start, opening);
    // A name may stand for many functions. An expression stands for one, and is worked out once.
    const bool is_name =
        kernel.substr(0, kernel.find('<')).find_first_of("[(.-") == std::string::npos;
    tokens_.erase(start, opening + 3);
    tokens_.erase(closing, closing + 3);
    tokens_.insert_before(
        start,
        fmt::format("::fovea::toolkit::launcher([{1}](auto&... arguments_) "
                    "__attribute__((no_sanitize_thread, no_sanitize_coverage)) -> "
                    "decltype({0}(arguments_...)) "
                    "{{ {2}(arguments_...); }}, [&](auto probe_) -> decltype(probe_({0})) {{ "
                    "return nullptr; }}, "
                    "::fovea::toolkit::Configuration(",
                    kernel, is_name ? "&" : "kernel_ = " + kernel, is_name ? kernel : "kernel_"));
    tokens_.insert_after(closing, "))");
  }

  void drop_cast(int at) {
    if (tokens_[at] == "(" && tokens_[tokens_.partner(at) - 2] == "void")
      tokens_.erase(at, tokens_.after(at));
    if (tokens_[at] == "reinterpret_cast") tokens_.erase(at, matching_angle(at + 1, 1) + 1);
  }

  // Declarations.

  /// Moves past one declarator and its initialiser, or to a function's parameters.
  int read_declarator(int at, Declaration& declaration) const {
    int name = -1;
    for (; at < tokens_.size() && !is_one_of(tokens_[at], {",", ";", "="});
         at = tokens_.after(at)) {
      const bool is_pointer = tokens_[at] == "(" && tokens_[at + 1] == "*";
      if (takes_brackets(tokens_[at])) {
        at += 1;
      } else if (is_pointer) {  // To a function, whose parameters follow.
        name = at + 2;
        at = tokens_.after(at);
      } else if (is_one_of(tokens_[at], {"(", "operator"})) {
        declaration.is_function = true;
        declaration.names = {name};
        return at;
      } else if (tokens_[at] == "<") {
        at = matching_angle(at, 1);
      } else if (tokens_.is_name(at)) {
        name = at;
      }
    }
    declaration.names.push_back(name);
    return find_outside_brackets(at, {",", ";"});
  }

  Declaration read_declaration(int qualifier) const {
    Declaration declaration{qualifier};
    for (int& first = declaration.first;;) {
      const int bracket = tokens_.partner(first - 1);
      if (tokens_[first - 1] == ")" && takes_brackets(tokens_[bracket - 1])) first = bracket;
      if (!tokens_.is_name(first - 1)) break;
      first -= 1;
    }
    int at = read_declarator(qualifier, declaration);
    while (!declaration.is_function && tokens_[at] == ",")
      at = read_declarator(at + 1, declaration);
    declaration.end = declaration.is_function ? find_outside_brackets(at, {"{", ";"}) : at;
    return declaration;
  }

  void translate_declaration(int qualifier) {
    const Declaration declaration = read_declaration(qualifier);
    done_ = declaration.end;
    for (int i = declaration.first; i < declaration.end; ++i) {
      if (is_qualifier(tokens_[i])) tokens_.erase(i, i + 1);
    }
    if (declaration.is_function) return translate_function(declaration);
    if (!has(declaration, "extern")) return translate_variables(declaration);
    if (has(declaration, "__shared__")) translate_dynamic_shared(declaration);
  }

  void translate_function(const Declaration& function) {
    std::string bounds;
    if (has(function, "__launch_bounds__")) {
      const int at = find(function, "__launch_bounds__");
      bounds = tokens_.text(at + 2, tokens_.partner(at + 1));
      tokens_.erase(at, tokens_.after(at + 1));
    }
    if (tokens_[function.end] != "{") return;
    functions_.push_back(function);
    for (int i = function.end; i < tokens_.partner(function.end); ++i) {
      if (is_one_of(tokens_[i], {"asm", "__asm", "__asm__"}) &&
          tokens_[find_outside_brackets(i, {"("}) + 1] != "\"\"")
        refuse(i, "the emulator has no inline PTX");
    }
    if (!has(function, "__global__")) return;
    tokens_.replace(find(function, "__global__"), "__attribute__((flatten, noipa))");
    tokens_.insert_after(function.end, fmt::format("::fovea::toolkit::enter_kernel({});", bounds));
    tokens_.insert_before(tokens_.partner(function.end), "::fovea::toolkit::reach_end();");
  }

  void erase_alignas(const Declaration& declaration) {
    const int at = find(declaration, "alignas");
    if (at < declaration.end) tokens_.erase(at, tokens_.after(at + 1));
  }

  void translate_variables(const Declaration& declaration) {
    std::string_view storage = "Device";
    if (has(declaration, "__managed__")) storage = "Managed";
    if (has(declaration, "__constant__")) storage = "Constant";
    if (has(declaration, "__shared__")) storage = "Shared";
    if (storage == "Shared" && !has(declaration, "static"))
      tokens_.replace(find(declaration, "__shared__"), "static");
    erase_alignas(declaration);
    for (const int name : declaration.names) {
      if (name < 0) continue;
      tokens_.insert_after(name, "alignas(65536)");  // What runs off its end lands in no other.
      if (declaration.first > scope_end_)
        tokens_.insert_after(declaration.end,
                             fmt::format("static const bool declared_{}_ =", name));
      tokens_.insert_after(
          declaration.end,
          fmt::format(
              "::fovea::toolkit::declare({0}, ::fovea::toolkit::Storage::{1}, \"{2} {0}\");",
              tokens_[name], storage, storage == "Shared" ? "__shared__" : "the variable"));
    }
  }

  void translate_dynamic_shared(const Declaration& declaration) {
    const int keyword = find(declaration, "extern");
    tokens_.erase(keyword, keyword + 1);
    erase_alignas(declaration);
    for (const int name : declaration.names) {
      if (tokens_[name + 1] != "[")
        refuse(keyword, "an extern __shared__ variable must be an array");
      tokens_.replace(name, fmt::format("(*const {})", tokens_[name]));
      tokens_.erase(name + 1, tokens_.after(name + 1));
      tokens_.insert_before(
          find_outside_brackets(name, {",", ";"}),
          fmt::format("= static_cast<decltype({})>(::fovea::toolkit::dynamic_shared)",
                      tokens_[name]));
    }
  }

  // Loops.

  bool holds_barrier(int first, int end) const {
    for (int i = first; i < end; ++i) {
      if (barriers_.contains(tokens_[i])) return true;
    }
    return false;
  }

  void translate_loops() {
    for (size_t known = 0; std::exchange(known, barriers_.size()) < barriers_.size();) {
      for (const Declaration& function : functions_) {
        if (holds_barrier(function.end, tokens_.partner(function.end)))
          barriers_.insert(tokens_[function.names[0]]);
      }
    }
    int reached = 0;  // A lambda lies inside another function.
    for (const Declaration& function : functions_) {
      for (int i = std::max(reached, function.end); i < tokens_.partner(function.end);
           reached = ++i) {
        if (tokens_[i] == "for" && !has(function, "constexpr")) note_if_unrolled(i);
        if (is_one_of(tokens_[i], {"for", "while", "do"})) count_turns(i);
      }
    }
  }

  // nvcc unrolls a loop whose first test it can work out itself, and then the tests cost nothing.
  void note_if_unrolled(int loop) {
    const int first = find_outside_brackets(loop + 2, {";", ")"});
    const int second = find_outside_brackets(first + 1, {";", ")"});
    const bool is_declaration = tokens_.is_name(first + 1) && tokens_.is_name(first + 2);
    if (second >= tokens_.partner(loop + 1) || second == first + 1 || is_declaration) return;
    tokens_.replace(loop, "if");
    tokens_.insert_after(first,
                         fmt::format("false) {{}} else if (bool unrolled_ = "
                                     "__builtin_constant_p(({})); false) {{}} else "
                                     "for (; unrolled_ ? ::fovea::toolkit::waive_step() : void(),",
                                     tokens_.text(first + 1, second)));
  }

  // An `if` whose `else` is the statement adds to it, and needs no closing brace.
  void count_turns(int loop) {
    const int body = tokens_[loop] == "do" ? loop + 1 : tokens_.after(loop + 1);
    if (!holds_barrier(body, tokens_.after(find_outside_brackets(body, {"{", ";"})))) return;
    tokens_.insert_before(loop, "if (::fovea::toolkit::Loop loop_; false) {} else");
    tokens_.insert_after(body - 1, "if (loop_.next(), false) {} else");
  }

  [[noreturn]] void refuse(int at, std::string_view reason) const {
    fail("{}:{}: {}", tokens_.at(at).file, tokens_.at(at).line, reason);
  }

  Tokens tokens_;
  int done_ = -1;       ///< The end of the last declaration that was translated.
  int scope_end_ = -1;  ///< The end of the function or class that is being read.
  std::vector<Declaration> functions_;
  /// With the functions that call one.
  std::set<std::string_view> barriers_{
      "__syncthreads", "__syncthreads_count", "__syncthreads_and", "__syncthreads_or",
      "sync",          "synchronize"};
};

}  // namespace

std::string translate(std::string_view preprocessed) { return Translator(preprocessed).run(); }

}  // namespace fovea::cuda
