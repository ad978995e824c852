#include "code/rebuilds.hpp"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>

#include <algorithm>

namespace ptsb::code {
namespace {

std::uint64_t page_end(std::uint64_t offset) {
  constexpr std::uint64_t page_size = 4096;
  return (offset + page_size - 1) / page_size * page_size;
}

bool is_this_host(const std::string& name) {
  utsname own{};
  return name.empty() || (::uname(&own) == 0 && name == own.nodename);
}

// 0 where the file system has none.
std::uint32_t generation_of(const std::string& path) {
  const pevent::support::Descriptor file(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  long generation = 0;
  if (!file || ::ioctl(file.get(), FS_IOC_GETVERSION, &generation) != 0) return 0;
  return static_cast<std::uint32_t>(generation);
}

}  // namespace

std::chrono::nanoseconds change_time(const struct stat& status) {
  return std::chrono::seconds(status.st_mtim.tv_sec) +
         std::chrono::nanoseconds(status.st_mtim.tv_nsec);
}

// A loader maps each executable segment to the end of its last page. It may first map all segments
// at once, and mprotect announces parts again, so one mapping that fits is enough.
bool Rebuilds::has_other_layout(const ElfFile& elf, const std::string& name) const {
  const auto ends = facts_.mapped_ends.find(name);
  // Only a linker's output is sure to be mapped that way.
  if (ends == facts_.mapped_ends.end() || elf.section(".text") == nullptr ||
      elf.section(".eh_frame") == nullptr || elf.segments().empty()) {
    return false;
  }
  const auto is_mapped = [&](const ElfFile::Segment& segment) {
    return segment.executable && ends->second.contains(page_end(segment.offset + segment.size));
  };
  const ElfFile::Segment &first = elf.segments().front(), &last = elf.segments().back();
  const bool is_mapped_whole =
      first.executable && first.offset == 0 && *ends->second.rbegin() >= last.offset + last.size;
  // A program can also map all of a file by itself.
  return !is_mapped_whole && !ends->second.contains(page_end(elf.file_size())) &&
         std::ranges::none_of(elf.segments(), is_mapped);
}

std::string Rebuilds::change_since_recording(const File& file, const model::Inode& inode) const {
  struct stat status {};
  if (::stat(file.path.c_str(), &status) != 0) return {};
  if (facts_.written && change_time(status) > *facts_.written) {
    return " was changed after the recording was made";
  }
  // On an overlay or a btrfs volume, the kernel records another device than stat gives.
  if (inode.number == 0 || status.st_dev != makedev(inode.major, inode.minor) ||
      !is_this_host(facts_.hostname)) {
    return {};
  }
  const std::uint32_t generation = inode.generation != 0 ? generation_of(file.path) : 0;
  const bool is_other =
      status.st_ino != inode.number || (generation != 0 && generation != inode.generation);
  return is_other ? " has replaced the file that was mapped" : "";
}

std::string Rebuilds::objection(const File& file, const model::Origin& origin,
                                bool is_original) const {
  if (file.elf && has_other_layout(*file.elf, origin.name)) {
    return file.path + " has code of another size than was mapped";
  }
  const std::string change = is_original ? change_since_recording(file, origin.inode) : "";
  return change.empty() ? change : file.path + change;
}

}  // namespace ptsb::code
