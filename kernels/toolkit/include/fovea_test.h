// For an assignment's harness, which defines run_test(). See docs/grading.md.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <functional>
#include <string>
#include <vector>

namespace fovea {

class Test {
 public:
  /// `fovea grade` passes a file for the answers, a seed, "host" or "device", and the arguments.
  Test(int count, char** words)
      : file_(std::fopen(words[1], "w")),
        state_(std::strtoull(words[2], nullptr, 10)),
        is_reference_(words[3][0] == 'h'),
        arguments_(words + 4, words + count) {}

  /// From the test's `arguments`.
  int argument(size_t index) const { return std::stoi(arguments_.at(index)); }

  /// SplitMix64, which gives the same on every machine.
  uint64_t random_bits() {
    uint64_t bits = state_ += 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
  }

  /// From `low` up to but not including `high`. Integers are rounded down.
  template <class T = float>
  std::vector<T> random(size_t count, double low = -1, double high = 1) {
    std::vector<T> values(count);
    for (T& value : values) {
      const double number = low + (high - low) * static_cast<double>(random_bits() >> 11) * 0x1p-53;
      value = static_cast<T>(std::is_integral_v<T> ? __builtin_floor(number) : number);
    }
    return values;
  }

  /// Numbers that must be near the reference's.
  template <class Values>
  void answer(const std::string& name, const Values& values) {
    std::fprintf(file_, "answer\n%s\n", name.c_str());
    for (const auto& value : values) std::fprintf(file_, "%.17g ", static_cast<double>(value));
    std::fputc('\n', file_);
  }

  /// A number that a test's `at_most` or `at_least` can limit.
  void measure(const std::string& name, double value) {
    std::fprintf(file_, "measure\n%s\n%.17g\n", name.c_str(), value);
  }

  /// For what is no number. The reference need not meet it.
  void require(bool holds, const std::string& complaint) {
    if (!holds)
      std::fprintf(file_, "complaint\n%s\n\n", complaint.substr(0, complaint.find('\n')).c_str());
  }

#ifdef __CUDACC__
  /// A copy on the device. The reference gets managed memory, so that it can be plain loops.
  template <class T>
  T* input(const std::string& name, const std::vector<T>& values) {
    T* copy = allocate<T>(name, values.size());
    cudaMemcpy(copy, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice);
    return copy;
  }

  /// Unwritten memory on the device, which is an answer when the test ends.
  template <class T = float>
  T* output(const std::string& name, size_t count) {
    T* on_device = allocate<T>(name, count);
    outputs_.emplace_back([this, name, count, on_device] {
      std::vector<T> values(count);
      cudaDeviceSynchronize();
      cudaMemcpy(values.data(), on_device, count * sizeof(T), cudaMemcpyDeviceToHost);
      answered_bytes_ += count * sizeof(T);
      answer(name, values);
    });
    return on_device;
  }
#endif

  void finish() {
    for (const std::function<void()>& read : outputs_) read();
    measure("answered_bytes", static_cast<double>(answered_bytes_));
    std::fputs("end\n\n\n", file_);
    std::fclose(file_);
  }

 private:
#ifdef __CUDACC__
  template <class T>
  T* allocate(const std::string& name, size_t count) const {
    void* block = nullptr;
    toolkit::allocate_named(&block, count * sizeof(T), is_reference_, name.c_str());
    return static_cast<T*>(block);
  }
#endif

  std::FILE* file_;
  uint64_t state_;
  size_t answered_bytes_ = 0;  ///< They went to the host, but not by the student's doing.
  [[maybe_unused]] bool is_reference_;
  std::vector<std::string> arguments_;
  std::vector<std::function<void()>> outputs_;
};

}  // namespace fovea

void run_test(fovea::Test& test);

int main(int count,
         char** words) {  // NOLINT(misc-definitions-in-headers,bugprone-exception-escape)
  fovea::Test test(count, words);
  try {
    run_test(test);
  } catch (const std::exception& error) {
    test.require(false, error.what());
  }
  test.finish();
}
