#include "sideband/binary.hpp"

#include <algorithm>
#include <boost/algorithm/hex.hpp>
#include <iterator>
#include <utility>

#include "code/build_id.hpp"
#include "code/code_finder.hpp"
#include "code/files.hpp"
#include "recording/access.hpp"
#include "sideband/code_sources.hpp"
#include "sideband/file_mappings.hpp"
#include "symbols/symbol_index.hpp"

namespace ptsb {
namespace {

const code::ElfFile& opened_elf(const Recording& recording, const CodeFile& file) {
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): Binary::open() checks it
  return *flow::code_of(recording).found_file(file).source->elf;
}

std::vector<code::ElfFile::Segment> executable_segments(const code::ElfFile& elf) {
  std::vector<code::ElfFile::Segment> segments = elf.segments();
  std::erase_if(segments, [](const auto& segment) { return !segment.executable; });
  return segments;
}

// A segment may start with the ELF header, which stripping changes.
Bytes code_in(const CodeFile& file, const code::ElfFile::Segment& segment) {
  constexpr std::uint64_t longest_header = 64;
  const std::uint64_t skipped = segment.offset == 0 ? std::min(longest_header, segment.size) : 0;
  return file.read(segment.offset + skipped, segment.size - skipped);
}

}  // namespace

pevent::Result<Binary> Binary::open(const std::string& path) {
  const auto segments = elf_mappings(path);
  if (!segments) return segments.error();
  // Any mapping gets the file opened, and its debug files looked for.
  RecordingBuilder builder;
  builder.add_thread_buffer(Tid{1});
  builder.add_thread(Pid{1}, Tid{1});
  builder.map(at_start, Pid{1},
              {.begin = Address{0x1000},
               .end = Address{0x2000},
               .name = path,
               .offset = segments->front().offset,
               .is_local_file = true});
  const auto recording = builder.build();
  if (!recording) return recording.error();
  for (const MappedCode& mapped : find_mapped_code(*recording)) {
    if (mapped.file != nullptr && flow::code_of(*recording).found_file(*mapped.file).source->elf) {
      return Binary(path, *recording, *mapped.file);
    }
  }
  return pevent::Error{.code = pevent::ErrorCode::malformed, .file = path, .cause = "has no code"};
}

Binary::Binary(std::string path, const Recording& recording, const CodeFile& file)
    : path_(std::move(path)), recording_(recording), symbols_(recording), file_(&file) {}

std::string Binary::build_id() const {
  return code::to_hex(opened_elf(recording_, *file_).build_id());
}

bool Binary::has_build_id(std::string_view id) const {
  const std::string& own = opened_elf(recording_, *file_).build_id();
  std::string bytes;
  try {
    boost::algorithm::unhex(id.begin(), id.end(), std::back_inserter(bytes));
  } catch (const boost::algorithm::hex_decode_error&) {
    return false;
  }
  return code::is_build_id(own) && code::same_build(own, bytes);
}

bool Binary::is_same_build(const CodeFile& file) const {
  const code::ElfFile& own = opened_elf(recording_, *file_);
  const auto other = code::ElfFile::read(file.bytes, file.mapping);
  if (!other || other->type() != code::ElfFile::Type::loadable) return false;
  if (code::is_build_id(own.build_id()) && code::is_build_id(other->build_id())) {
    return code::same_build(own.build_id(), other->build_id());
  }
  return std::ranges::equal(executable_segments(own), executable_segments(*other),
                            [&](const auto& ours, const auto& theirs) {
                              return ours.address == theirs.address && ours.size == theirs.size &&
                                     std::ranges::equal(code_in(*file_, ours),
                                                        code_in(file, theirs));
                            });
}

std::vector<Binary::Section> Binary::sections() const {
  std::vector<Section> sections;
  for (const code::ElfFile::Section& section : opened_elf(recording_, *file_).sections()) {
    sections.push_back(
        {section.name, Address{section.address}, Address{section.address + section.size}});
  }
  return sections;
}

std::vector<Address> Binary::function_starts() const {
  return Symbols::Index::of(symbols_).function_starts(*file_);
}

}  // namespace ptsb
