#include "symbols/debug_sections.hpp"

#include <elf.h>
#include <fmt/core.h>
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <memory>

#include "symbols/encoded_reader.hpp"

namespace ptsb::symbols {
namespace {

constexpr std::string_view mini_debug_section = ".gnu_debugdata";
constexpr std::uint64_t compressed_with_zstd = 2;  // ELFCOMPRESS_ZSTD, from glibc 2.37 on

using Unpacked = std::vector<std::uint8_t>;

// Debug information shrinks to about a tenth. A small file must not be able to exhaust memory.
std::uint64_t largest_unpacked(pevent::Bytes packed) { return (16U << 20U) + 256 * packed.size(); }

// Each of these returns why it failed, or nothing.
std::string unpack(std::uint64_t method, std::uint64_t size, pevent::Bytes packed, Unpacked& out) {
  if (method != ELFCOMPRESS_ZLIB && method != compressed_with_zstd) {
    return fmt::format("its kind of compression, {}, is neither zlib nor zstd", method);
  }
  if (size > largest_unpacked(packed)) return fmt::format("it claims to hold {} bytes", size);
  out.resize(size);
  if (method == ELFCOMPRESS_ZLIB) {
    uLongf written = size;
    const int result = uncompress(out.data(), &written, packed.data(), packed.size());
    if (result == Z_MEM_ERROR) throw std::bad_alloc();
    return result == Z_OK && written == size ? "" : "its zlib data is damaged";
  }
  const std::size_t written = ZSTD_decompress(out.data(), size, packed.data(), packed.size());
  if (ZSTD_getErrorCode(written) == ZSTD_error_memory_allocation) throw std::bad_alloc();
  return written == size ? "" : "its zstd data is damaged";
}

std::string unpack_xz(pevent::Bytes packed, Unpacked& out) {
  constexpr std::uint64_t most_decoder_memory = 128U << 20U;  // twice what `xz -9` needs
  lzma_stream stream{};
  const std::unique_ptr<lzma_stream, decltype(&lzma_end)> owner(&stream, &lzma_end);
  lzma_ret result = lzma_stream_decoder(&stream, most_decoder_memory, 0);
  stream.next_in = packed.data();
  stream.avail_in = packed.size();
  while (result == LZMA_OK) {
    if (out.size() > largest_unpacked(packed)) return "it unpacks to too many bytes";
    stream.avail_out = packed.size() + 4096;
    out.resize(stream.total_out + stream.avail_out);
    stream.next_out = out.data() + stream.total_out;
    result = lzma_code(&stream, LZMA_FINISH);
  }
  if (result == LZMA_MEM_ERROR) throw std::bad_alloc();
  out.resize(stream.total_out);
  return result == LZMA_STREAM_END ? "" : "its xz data is damaged";
}

std::string unpack_section(const code::ElfFile& elf, const code::ElfFile::Section& section,
                           Unpacked& out) {
  const pevent::Bytes bytes = elf.load(section.bytes);
  if (section.name == mini_debug_section) {
    const std::string fault = unpack_xz(bytes, out);
    return !fault.empty() || code::ElfFile::read(out) ? fault : "it holds no ELF file";
  }
  EncodedReader header(bytes);
  std::uint64_t method = ELFCOMPRESS_ZLIB, size = 0;
  if ((section.flags & SHF_COMPRESSED) != 0) {
    const std::size_t word = elf.is_64_bit() ? 8 : 4;
    method = header.fixed(word) & UINT32_MAX;
    size = header.fixed(word);
    header.take(word);  // the alignment
  } else {
    header.take(4);  // "ZLIB"
    for (const std::uint8_t byte : header.take(8)) size = size << 8U | byte;
  }
  return header.good() ? unpack(method, size, header.take(header.left()), out)
                       : "it ends inside its header";
}

}  // namespace

pevent::Bytes DebugSections::contents(const code::ElfFile::Section& section) {
  if (section.type == SHT_NOBITS) return {};
  const bool is_packed = (section.flags & SHF_COMPRESSED) != 0 ||
                         section.name.starts_with(".zdebug") || section.name == mini_debug_section;
  const bool is_whole = section.bytes.size() == section.size;
  if (!is_packed && is_whole) return file_.elf->load(section.bytes);
  if (const auto known = unpacked_.find(&section); known != unpacked_.end()) return known->second;

  Unpacked bytes;
  const std::string fault =
      is_whole ? unpack_section(*file_.elf, section, bytes) : "the file ends inside it";
  if (!fault.empty()) {
    bytes = Unpacked();
    finder_.warn(fmt::format("{}: {} are missing, since {} cannot be read: {}", file_.path,
                             section.name == mini_debug_section ? "names" : "source lines",
                             section.name, fault));
  }
  return unpacked_[&section] = std::move(bytes);
}

std::vector<pevent::Bytes> DebugSections::all_named(std::string_view name) {
  std::vector<pevent::Bytes> all;
  for (const code::ElfFile::Section& section : file_.elf->sections()) {
    if (section.name == name ||
        (section.name.starts_with(".z") && section.name.substr(2) == name.substr(1))) {
      all.push_back(contents(section));
    }
  }
  return all;
}

pevent::Bytes DebugSections::named(std::string_view name) {
  const std::vector<pevent::Bytes> all = all_named(name);
  return all.empty() ? pevent::Bytes() : all.front();
}

std::optional<code::ElfFile> DebugSections::mini_debug_info() {
  return code::ElfFile::read(named(mini_debug_section));
}

}  // namespace ptsb::symbols
