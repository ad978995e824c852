#include "sideband/file_mappings.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "code/elf_file.hpp"
#include "model/maps_line.hpp"
#include "packets/trace_config.hpp"
#include "support/lines.hpp"
#include "support/mapped_file.hpp"

namespace ptsb {
namespace {

pevent::Error unusable(const std::string& file, std::string cause) {
  return {.code = pevent::ErrorCode::malformed, .file = file, .cause = std::move(cause)};
}

// `size` is at least 1.
pevent::Result<CodeMapping> local_mapping(const std::string& path, Address begin,
                                          std::uint64_t offset, std::uint64_t size) {
  const Address last = begin + (size - 1);
  if (last < begin || flow::is_kernel(last) != flow::is_kernel(begin) || raw(begin) == UINT64_MAX) {
    return unusable(path, fmt::format("{:#x} bytes do not fit at address {:#x}", size, raw(begin)));
  }
  // No half-open range holds the very last address.
  const Address end = raw(last) == UINT64_MAX ? last : last + 1;
  return CodeMapping{
      .begin = begin, .end = end, .name = path, .offset = offset, .is_local_file = true};
}

std::string_view why_not_loadable(const std::optional<code::ElfFile>& elf) {
  if (!elf) return "is not a little-endian ELF file; if it is compressed, unpack it first";
  if (elf->type() == code::ElfFile::Type::relocatable) {
    return "is an object file or a kernel module, which must be linked first";
  }
  if (elf->is_debug_only()) return "holds only debug information";
  if (elf->is_cut()) return "is cut short";
  return elf->segments().empty() ? "has no segment to load" : "";
}

}  // namespace

pevent::Result<std::vector<CodeMapping>> elf_mappings(const std::string& path,
                                                      std::optional<Address> base) {
  const auto file = pevent::support::MappedFile::open(path);
  if (!file) return file.error();
  const auto elf = code::ElfFile::read(file->bytes(), &*file);
  if (const std::string_view why = why_not_loadable(elf); !elf || !why.empty()) {
    return unusable(path, std::string(why));
  }
  const Address linked{elf->lowest_address()};
  std::vector<CodeMapping> mappings;
  for (const code::ElfFile::Segment& segment : elf->segments()) {
    const Address begin = base.value_or(linked) + (Address{segment.address} - linked);
    auto mapping = local_mapping(path, begin, segment.offset, segment.size);
    if (!mapping) return mapping.error();
    mappings.push_back(*std::move(mapping));
  }
  return mappings;
}

pevent::Result<CodeMapping> raw_mapping(const std::string& path, Address base, std::uint64_t from,
                                        std::uint64_t to) {
  const auto file = pevent::support::MappedFile::open(path);
  if (!file) return file.error();
  const std::uint64_t size = file->bytes().size();
  if (size == 0) return unusable(path, "is empty");
  if (from >= std::min(to, size)) {
    return unusable(path, fmt::format("has no code from offset {:#x}; it ends at {:#x}", from,
                                      std::min(to, size)));
  }
  return local_mapping(path, base, from, std::min(to, size) - from);
}

pevent::Result<std::vector<CodeMapping>> proc_mappings(std::string_view text,
                                                       const std::string& name) {
  if (text.find('\0') != std::string_view::npos) {
    return unusable(name, "is binary or UTF-16, and not the text of /proc/PID/maps");
  }
  std::vector<CodeMapping> mappings;
  for (std::size_t number = 1; !text.empty(); ++number) {
    std::string_view line = pevent::support::take_line(text);
    // Text that is copied from a terminal may be padded.
    line = line.substr(0, line.find_last_not_of(" \t") + 1);
    if (line.empty()) continue;
    const auto origin = model::parse_maps_line(std::string(line));
    if (!origin) {
      return unusable(name, fmt::format("line {} is not as in /proc/PID/maps: BEGIN-END r-xp "
                                        "OFFSET MAJOR:MINOR INODE NAME",
                                        number));
    }
    // The only range in the kernel's half is [vsyscall], whose calls the kernel emulates.
    if (!origin->executable || origin->begin == origin->end || flow::is_kernel(origin->end))
      continue;
    mappings.push_back({origin->begin, origin->end, origin->name.empty() ? "//anon" : origin->name,
                        origin->offset});
  }
  if (mappings.empty()) return unusable(name, "lists no executable mapping");
  return mappings;
}

void map_all(RecordingBuilder& builder, const When& when, Pid pid,
             std::span<const CodeMapping> mappings) {
  for (const CodeMapping& mapping : mappings) {
    builder.map(when, flow::is_kernel(mapping.begin) ? no_pid : pid, mapping);
  }
}

}  // namespace ptsb
