#include "models/files/pytorch/zip.h"

#include <zlib.h>

#include "models/files/pytorch/bytes.h"

namespace fovea::pytorch {
namespace {

/// The offsets are those of PKWARE's APPNOTE.TXT, section 4.3.
template <class T>
T field_at(std::string_view archive, uint64_t offset) {
  take(archive, offset);
  return take<T>(archive);
}

std::string_view bytes_at(std::string_view archive, uint64_t offset, uint64_t count) {
  take(archive, offset);
  return take(archive, count);
}

/// `entry` is the place of the member's header in the central directory.
std::string_view contents_of(std::string_view archive, uint64_t entry) {
  const uint64_t local = field_at<uint32_t>(archive, entry + 42);
  const uint64_t start = local + 30 + field_at<uint16_t>(archive, local + 26) +
                         field_at<uint16_t>(archive, local + 28);
  return bytes_at(archive, start, field_at<uint32_t>(archive, entry + 20));
}

}  // namespace

std::map<std::string_view, std::string_view> zip_members(std::string_view archive) {
  const size_t end_record = archive.rfind("PK\5\6");
  if (end_record == std::string_view::npos) fail("it is cut short");
  std::map<std::string_view, std::string_view> members;
  uint64_t total = 0;
  uint64_t entry = field_at<uint32_t>(archive, end_record + 16);
  while (bytes_at(archive, entry, 4) == "PK\1\2") {
    const std::string_view name =
        bytes_at(archive, entry + 46, field_at<uint16_t>(archive, entry + 28));
    if (name.ends_with("/constants.pkl"))
      fail("it is a TorchScript program: save its state_dict(), or export it as ONNX");
    if (field_at<uint16_t>(archive, entry + 10) != 0)
      fail("it is a compressed archive, and torch.save writes none: unpack it first");
    const std::string_view contents = members[name] = contents_of(archive, entry);
    total += contents.size();
    if (total > archive.size()) fail("the members of its archive overlap");
    const auto checksum = field_at<uint32_t>(archive, entry + 16);  // PyTorch can leave it 0.
    if (checksum != 0 &&
        checksum != crc32_z(0, reinterpret_cast<const Bytef*>(contents.data()), contents.size()))
      fail("it is damaged: its member {} does not match its checksum", name);
    entry += 46 + name.size() + field_at<uint16_t>(archive, entry + 30) +
             field_at<uint16_t>(archive, entry + 32);
  }
  return members;
}

}  // namespace fovea::pytorch
