#include "code/rebuilds.hpp"

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include <algorithm>

#include "code/running_kernel.hpp"

namespace ptsb::code {
namespace {

std::uint64_t page_end(std::uint64_t offset) {
  constexpr std::uint64_t page_size = 4096;
  return (offset + page_size - 1) / page_size * page_size;
}

// 0 where the file system has none.
std::uint32_t generation_of(const std::string& path) {
  const pevent::support::Descriptor file(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  long generation = 0;
  if (!file || ::ioctl(file.get(), FS_IOC_GETVERSION, &generation) != 0) return 0;
  return static_cast<std::uint32_t>(generation);
}

bool has_other_generation(const File& file, const model::Inode& inode) {
  const std::uint32_t generation = inode.generation != 0 ? generation_of(file.path) : 0;
  return generation != 0 && generation != inode.generation;
}

// An overlay may put the number of its layer in the top bits.
bool has_number(const struct stat& status, const model::Inode& inode) {
  return static_cast<std::uint32_t>(status.st_ino) == static_cast<std::uint32_t>(inode.number);
}

}  // namespace

bool has_inode(const File& file, const model::Inode& inode) {
  struct stat status {};
  struct statfs volume {};
  if (inode.number == 0 || ::stat(file.path.c_str(), &status) != 0 || !has_number(status, inode) ||
      has_other_generation(file, inode)) {
    return false;
  }
  if (status.st_dev == makedev(inode.major, inode.minor)) return status.st_ino == inode.number;
  // On these, the kernel records another device than stat gives.
  return ::statfs(file.path.c_str(), &volume) == 0 &&
         (volume.f_type == OVERLAYFS_SUPER_MAGIC || volume.f_type == BTRFS_SUPER_MAGIC);
}

bool has_inode_number(const File& file, const model::Inode& inode) {
  struct stat status {};
  return ::stat(file.path.c_str(), &status) == 0 && has_number(status, inode);
}

std::chrono::nanoseconds change_time(const struct stat& status) {
  return std::chrono::seconds(status.st_mtim.tv_sec) +
         std::chrono::nanoseconds(status.st_mtim.tv_nsec);
}

// A loader maps each executable segment to the end of its last page. It may first map all segments
// at once, and mprotect announces parts again, so one mapping that fits is enough.
bool RebuildCheck::has_other_layout(const ElfFile& elf, const model::Origin& origin) const {
  const auto ends = facts_.mapped_ends.find({origin.name, origin.inode.number});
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

std::string RebuildCheck::change_since_recording(const File& file,
                                                 const model::Inode& inode) const {
  struct stat status {};
  if (::stat(file.path.c_str(), &status) != 0) return {};
  if (facts_.written && change_time(status) > *facts_.written) {
    return " was changed after the recording was made";
  }
  const bool is_on_device = inode.number != 0 && status.st_dev == makedev(inode.major, inode.minor);
  const bool is_here = facts_.hostname.empty() || is_this_host(facts_);
  return is_on_device && is_here && !has_inode(file, inode)
             ? " has replaced the file that was mapped"
             : "";
}

bool RebuildCheck::was_mapped_from_elsewhere(const File& file, const model::Inode& inode) const {
  return inode.number != 0 && is_this_host(facts_) && !has_inode_number(file, inode);
}

std::string RebuildCheck::objection(const File& file, const model::Origin& origin,
                                    bool is_original) const {
  if (file.elf && has_other_layout(*file.elf, origin)) {
    return file.path + " has code of another size than was mapped";
  }
  const std::string change = is_original ? change_since_recording(file, origin.inode) : "";
  return change.empty() ? change : file.path + change;
}

}  // namespace ptsb::code
