#include "code/live_processes.hpp"

#include <fstream>

#include "model/maps_line.hpp"

namespace ptsb::code {
namespace {

std::string proc_folder(Pid pid) { return "/proc/" + std::to_string(raw(pid)); }

std::vector<model::Origin> executable_files_of(const std::set<Pid>& pids) {
  std::vector<model::Origin> all;
  for (const Pid pid : pids) {
    std::ifstream maps(proc_folder(pid) + "/maps");
    for (std::string line; std::getline(maps, line);) {
      std::optional<model::Origin> origin = model::parse_maps_line(line);
      if (!origin || !origin->executable || origin->backing != model::Backing::file) continue;
      origin->pid = pid;
      all.push_back(std::move(*origin));
    }
  }
  return all;
}

}  // namespace

std::vector<LiveProcesses::Root> LiveProcesses::roots_with(const model::Origin& origin,
                                                           bool has_id) {
  if (!mappings_) mappings_ = executable_files_of(facts_.processes);
  std::vector<Root> roots;
  for (const model::Origin& live : *mappings_) {
    // After a chroot, the name starts with the new root.
    if (!live.name.ends_with(origin.name)) continue;
    const bool knows_inode = origin.inode.number != 0;
    const bool is_at_address = raw(live.begin) - live.offset == raw(origin.begin) - origin.offset;
    if (knows_inode ? model::are_other_files(live.inode, origin.inode) : !has_id && !is_at_address)
      continue;
    roots.push_back({proc_folder(live.pid) + "/root", knows_inode});
  }
  return roots;
}

}  // namespace ptsb::code
