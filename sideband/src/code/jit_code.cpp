#include "code/jit_code.hpp"

#include "code/once.hpp"
#include "support/location.hpp"

namespace ptsb::code {

JitCode::JitCode(Search& search, const std::string& recording_folder) : search_(search) {
  if (!recording_folder.empty())
    folder_ = search.paths().owner_checked_in(given_folder(recording_folder, "recording's folder"));
}

const JitCode::Dump& JitCode::dump(const model::Origin& origin) {
  return once(dumps_, {origin.name, origin.inode}, [&] { return find_dump(origin); });
}

JitCode::Dump JitCode::find_dump(const model::Origin& origin) {
  const std::string path(model::without_deleted_mark(origin.name));
  FileQuery wanted{
      .name = origin.name, .kind = CodeFile::Kind::jit, .sysroot_path = path, .mapping = &origin};
  wanted.add(search_.paths().owner_checked_at(path));
  if (folder_) wanted.add({below(*folder_, pevent::support::base_name(path))});
  Dump found{search_.choose(wanted)};
  Missing& missing = found.choice.missing;
  if (!found.choice) {
    missing.explain("this jitdump holds the code that the process compiled");
    return found;
  }
  FoundFile& use = found.choice.use;
  if (use.proof == Proof::unverified) use.proof = Proof::snapshot;
  found.content =
      &once(contents_, use.source, [&] { return Jitdump::read(use.source->load_all()); });
  if (found.content->fault.empty()) return found;
  missing = {GapCause::no_code_in_file, origin.name, use.code.path + ": " + found.content->fault};
  search_.warn(missing.detail + "; code that was compiled after that is missing");
  return found;
}

std::vector<JitLoad> JitCode::loads(const model::Origin& dump_mapping) {
  std::vector<JitLoad> all;
  const Dump& found = dump(dump_mapping);
  if (found.content == nullptr || !found.content->fault.empty()) {
    why_incomplete_[dump_mapping.pid] = &search_.keep(found.choice.missing);
  }
  if (found.content == nullptr) return all;
  // Each mapping of the same jitdump copies all of its loads, so bad input could exhaust memory.
  constexpr std::size_t most_repeated_loads = 1 << 18;
  if (!already_loaded_.insert(found.content).second &&
      (repeated_loads_ += found.content->loads.size()) > most_repeated_loads) {
    why_incomplete_[dump_mapping.pid] = &search_.keep(
        Missing{GapCause::anonymous_code, dump_mapping.name, "too many processes share a jitdump"});
    return all;
  }
  all.reserve(found.content->loads.size());
  for (const Jitdump::Load& logged : found.content->loads) {
    JitLoad& load = all.emplace_back();
    load.origin = std::make_shared<const model::Origin>(
        model::Origin{.begin = logged.address,
                      .end = logged.address + logged.size,
                      .offset = logged.offset,
                      .name = dump_mapping.name,
                      .backing = model::Backing::jit,
                      .inode = dump_mapping.inode,
                      .pid = dump_mapping.pid,
                      .time = dump_mapping.time,
                      .record_offset = dump_mapping.record_offset});
    load.timestamp = logged.timestamp;
    load.clock_is_tsc = found.content->clock_is_tsc;
  }
  return all;
}

KeptResult JitCode::file(const model::Origin& origin) { return search_.keep(dump(origin).choice); }

const Missing* JitCode::why_incomplete(Pid pid) const {
  const auto found = why_incomplete_.find(pid);
  return found == why_incomplete_.end() ? nullptr : found->second;
}

std::optional<Function> JitCode::function_at(const File& dump, std::uint64_t offset) {
  const Jitdump::Function* function = contents_.at(&dump).function_at(offset);
  if (function == nullptr) return {};
  return Function{function->name, offset - function->offset, function->size};
}

}  // namespace ptsb::code
