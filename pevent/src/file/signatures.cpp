#include "file/signatures.hpp"

namespace pevent {

std::string what_it_is_instead(std::string_view file) {
  using namespace std::string_view_literals;
  struct Signature {
    std::size_t offset;
    std::string_view magic;
    const char* cause;
  };
  static constexpr Signature signatures[] = {
      {0, "\x1f\x8b", "is compressed with gzip; unpack it first, with gunzip"},
      {0, "BZh", "is compressed with bzip2; unpack it first, with bunzip2"},
      {0, "\xfd\x37zXZ", "is compressed with xz; unpack it first, with unxz"},
      {0, "\x28\xb5\x2f\xfd", "is compressed with zstd; unpack it first, with unzstd"},
      {0, "PK\3\4", "is a zip archive; extract the recording first"},
      {257, "ustar", "is a tar archive; extract the recording first"},
      {0, "\177ELF", "is a program, not a perf recording"},
      {0, "\x02\x82\x02\x82", "is a bare Intel PT trace, not a perf recording; give it with --pt"},
      {0, "PERFFILE", "is in perf's first format, from before Linux 3.4, which is not supported"},
      {0, "\xff\xfeP\0E\0R\0F\0"sv,
       "was turned into UTF-16 text, as PowerShell's > does; copy it again as binary"},
      {0, "version https://git-lfs", "is a Git LFS pointer; fetch the recording with git lfs pull"},
  };
  if (file.empty()) return "is empty";
  for (const Signature& signature : signatures) {
    if (file.size() > signature.offset &&
        file.substr(signature.offset).starts_with(signature.magic)) {
      return signature.cause;
    }
  }
  if ("PERFILE2"sv.starts_with(file)) return "cut short inside its header";
  return "is not a perf recording: it does not start with PERFILE2";
}

}  // namespace pevent
