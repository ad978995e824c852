#include "model/maps_line.hpp"

#include <cinttypes>
#include <cstdio>

namespace ptsb::model {

std::optional<Origin> parse_maps_line(const std::string& line) {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  Origin origin;
  Inode& inode = origin.inode;
  char access[5] = "";
  int name_at = -1;
  std::sscanf(line.c_str(), "%" SCNx64 "-%" SCNx64 " %4[-rwxsp] %" SCNx64 " %x:%x %" SCNu64 " %n",
              &begin, &end, access, &origin.offset, &inode.major, &inode.minor, &inode.number,
              &name_at);
  if (name_at < 0 || begin > end) return {};
  origin.begin = Address{begin};
  origin.end = Address{end};
  origin.executable = access[2] == 'x';
  origin.name = line.substr(static_cast<std::size_t>(name_at));
  constexpr std::string_view newline = "\\012";  // the kernel escapes nothing else
  for (std::size_t at = 0; (at = origin.name.find(newline, at)) != std::string::npos;) {
    origin.name.replace(at, newline.size(), "\n");
  }
  origin.backing = backing_of(origin.name);
  return origin;
}

}  // namespace ptsb::model
