#include "recording/code_facts.hpp"

#include <algorithm>

#include "code/build_id.hpp"
#include "model/address_space.hpp"

namespace ptsb::flow {
namespace {

// Without a build id, its inode and where its mappings end help to tell a file from its namesakes.
void add_file(const model::Origin& origin, code::RecordedFacts& facts) {
  // Above the number of build ids that are kept for a name, more make no difference.
  constexpr std::size_t most_inodes = 16;
  if (!origin.executable || origin.is_callers_own ||
      (origin.backing != model::Backing::file && origin.backing != model::Backing::deleted_file)) {
    return;
  }
  if (code::is_build_id(origin.build_id)) {
    facts.mapped_with_id.insert(origin.name);
    return;
  }
  if (origin.backing == model::Backing::file) {
    facts.mapped_ends[{origin.name, origin.inode.number}].insert(origin.offset +
                                                                 (origin.end - origin.begin));
  }
  if (origin.inode.number == 0) return;
  std::vector<model::Inode>& inodes = facts.inodes[origin.name];
  const auto is_other = [&](const model::Inode& seen) {
    return model::are_other_files(seen, origin.inode);
  };
  if (inodes.size() < most_inodes && std::ranges::all_of(inodes, is_other))
    inodes.push_back(origin.inode);
}

}  // namespace

void add_code_facts(const Sideband& sideband, code::RecordedFacts& facts) {
  model::AddressSpace ksymbols;
  for (const SidebandRecord& record : sideband.records) {
    if (const auto* mapped = std::get_if<model::Mapped>(&record.change)) {
      add_file(*mapped->origin, facts);
      if (!mapped->origin->is_callers_own) facts.processes.insert(mapped->task.pid);
    } else if (const auto* forked = std::get_if<model::Forked>(&record.change)) {
      if (!sideband.is_callers_own) facts.processes.insert(forked->child.pid);
    } else if (const auto* kernel = std::get_if<model::KernelMapped>(&record.change)) {
      const model::Origin& origin = *kernel->origin;
      if (origin.backing != model::Backing::kernel_symbol) continue;
      ksymbols.for_each(
          [&](const model::Mapping& earlier) {
            if (earlier.origin->name != origin.name)
              facts.reused_ksymbols.insert({earlier.origin->begin, origin.begin});
          },
          origin.begin, origin.end);
      ksymbols = ksymbols.with(kernel->origin);
    }
  }
}

}  // namespace ptsb::flow
