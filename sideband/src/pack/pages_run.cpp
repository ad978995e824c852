#include "pack/pages_run.hpp"

#include <elf.h>

#include <algorithm>
#include <stdexcept>

namespace ptsb::packing {
namespace {

constexpr std::uint64_t packed_page_size = 0x1000;

template <class Struct>
void append_struct(std::string& out, const Struct& value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

// Notes with only the process ids. The command line and registers may be private.
std::string owner_notes(const code::ElfFile& image) {
  constexpr std::uint32_t status_size = 336, pid_offset = 32;  // of struct elf_prstatus
  std::string notes;
  for (const Pid pid : image.core_owners()) {
    append_struct(notes, Elf64_Nhdr{sizeof "CORE", status_size, NT_PRSTATUS});
    notes.append("CORE").append(4 + pid_offset, '\0');
    append_struct(notes, pid);
    notes.append(status_size - pid_offset - sizeof pid, '\0');
  }
  return notes;
}

std::string core_file(std::vector<Elf64_Phdr> segments, const std::string& content) {
  if (segments.size() >= PN_XNUM)
    throw std::runtime_error("the code is in too many pieces to pack");
  const Elf64_Ehdr header{
      .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
      .e_type = ET_CORE,
      .e_machine = EM_X86_64,
      .e_version = EV_CURRENT,
      .e_phoff = sizeof(Elf64_Ehdr),
      .e_ehsize = sizeof(Elf64_Ehdr),
      .e_phentsize = sizeof(Elf64_Phdr),
      .e_phnum = static_cast<Elf64_Half>(segments.size())};
  std::string file;
  append_struct(file, header);
  for (Elf64_Phdr& segment : segments) {
    segment.p_offset += sizeof header + segments.size() * sizeof segment;
    append_struct(file, segment);
  }
  return file + content;
}

}  // namespace

void PagesRun::add(Address begin, std::uint64_t size) {
  // Decoders look at the instruction after the last one that ran.
  const std::uint64_t last = raw(begin + size + Block::longest_instruction) / packed_page_size;
  for (std::uint64_t page = raw(begin) / packed_page_size; page <= last; ++page) {
    if (page != latest_ || pages_.empty()) pages_.insert(latest_ = page);
  }
}

void PagesRun::add(const Item& item) {
  if (const auto* gap = std::get_if<Gap>(&item); gap != nullptr && gap->address) {
    add(*gap->address, 0);
  }
  const auto* batch = std::get_if<Batch>(&item);
  if (batch == nullptr) return;
  for (const Run& run : batch->runs) {
    const CodeFile::Kind kind = run.block->file->kind;
    if (kind == CodeFile::Kind::kernel || kind == CodeFile::Kind::core) {
      add(run.address, run.block->size);
    }
  }
}

std::string PagesRun::extract(const code::File& image) const {
  const code::ElfFile& elf = image.elf.value();
  std::string content = owner_notes(elf);
  std::vector<Elf64_Phdr> segments;
  if (!content.empty()) segments.push_back({.p_type = PT_NOTE, .p_filesz = content.size()});
  for (const auto& segment : elf.segments()) {
    const std::uint64_t last = segment.address + segment.size - 1;
    for (auto page = pages_.lower_bound(segment.address / packed_page_size);
         page != pages_.end() && *page <= last / packed_page_size; ++page) {
      const std::uint64_t begin = std::max(*page * packed_page_size, segment.address);
      const std::uint64_t size = std::min(begin | (packed_page_size - 1), last) - begin + 1;
      if (segments.empty() || segments.back().p_type != PT_LOAD ||
          segments.back().p_vaddr + segments.back().p_filesz != begin) {
        segments.push_back({PT_LOAD, PF_R | PF_X, content.size(), begin, 0, 0, 0, 1});
      }
      segments.back().p_memsz = segments.back().p_filesz += size;
      content += code::as_text(
          elf.load(image.bytes.subspan(segment.offset + begin - segment.address, size)));
    }
  }
  return core_file(std::move(segments), content);
}

}  // namespace ptsb::packing
