#include "experiments/report/tensorboard.h"

#include <bit>
#include <boost/crc.hpp>
#include <chrono>
#include <cstring>
#include <protozero/pbf_writer.hpp>

#include "tensor/error.h"

namespace fovea {
namespace {

// Field numbers, from TensorBoard's event.proto and summary.proto.
enum EventField : uint8_t {
  WallTime = 1,
  Step = 2,
  FileVersion = 3,
  SummaryField = 5,
  SessionLog = 7
};
constexpr int kSummaryValue = 1;
constexpr int kValueTag = 1;
constexpr int kValueNumber = 2;
constexpr int kSessionStatus = 1;
constexpr int kStatusStart = 1;

double seconds_since_1970() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

template <class Fill>
std::string event(int64_t step, Fill fill) {
  std::string bytes;
  protozero::pbf_writer message(bytes);
  message.add_double(WallTime, seconds_since_1970());
  message.add_int64(Step, step);
  fill(message);
  return bytes;
}

template <class Number>
std::string bytes_of(Number number) {
  static_assert(std::endian::native == std::endian::little);
  return {reinterpret_cast<const char*>(&number), sizeof(number)};
}

/// A TFRecord follows its length, and then its data, with a scrambled CRC-32C.
std::string with_checksum(const std::string& bytes) {
  boost::crc_optimal<32, 0x1EDC6F41, 0xFFFFFFFF, 0xFFFFFFFF, true, true> crc;
  crc.process_bytes(bytes.data(), bytes.size());
  return bytes + bytes_of<uint32_t>(std::rotr<uint32_t>(crc.checksum(), 15) + 0xA282EAD8);
}

}  // namespace

// TensorBoard reads a folder's files in the order of their names.
EventFile::EventFile(const Path& folder, int64_t first_step)
    : path_(folder / fmt::format("events.out.tfevents.{:.6f}.fovea", seconds_since_1970())),
      stream_(path_, std::ios::binary | std::ios::app) {
  using protozero::pbf_writer;
  add_record(
      event(0, [](pbf_writer& message) { message.add_string(FileVersion, "brain.Event:2"); }));
  add_record(event(first_step, [](pbf_writer& message) {
    pbf_writer(message, SessionLog).add_enum(kSessionStatus, kStatusStart);
  }));
}

void EventFile::add_scalars(int64_t step, const std::map<std::string, double>& scalars) {
  add_record(event(step, [&](protozero::pbf_writer& message) {
    protozero::pbf_writer summary(message, SummaryField);
    for (const auto& [name, number] : scalars) {
      protozero::pbf_writer value(summary, kSummaryValue);
      value.add_string(kValueTag, name);
      value.add_float(kValueNumber, static_cast<float>(number));
    }
  }));
}

void EventFile::add_record(const std::string& event) {
  stream_ << with_checksum(bytes_of<uint64_t>(event.size())) << with_checksum(event) << std::flush;
  if (!stream_) fail("cannot write {}: {}", path_.string(), std::strerror(errno));
}

}  // namespace fovea
