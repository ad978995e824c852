#include "code/jit_code.hpp"

#include "code/once.hpp"
#include "support/location.hpp"

namespace ptsb::code {

JitCode::JitCode(Search& search, const std::string& recording_folder) : search_(search) {
  if (!recording_folder.empty())
    folder_ = search.paths().left_in(given_folder(recording_folder, "recording's folder"));
}

const JitCode::Dump& JitCode::dump(const std::string& name) {
  return once(dumps_, name, [&] { return find_dump(name); });
}

JitCode::Dump JitCode::find_dump(const std::string& name) {
  Dump found;
  const std::string path(model::without_deleted_mark(name));
  std::vector locations{search_.paths().left_at(path)};
  if (folder_) locations.push_back(below(*folder_, pevent::support::base_name(path)));
  Missing& missing = found.choice.missing;
  missing = {GapCause::file_missing, name, "this jitdump holds the code that the process compiled"};
  for (const Location& location : locations) {
    const auto [file, problem] = search_.files().open(location);
    missing.explain(problem);
    if (file == nullptr) continue;
    found.choice.use = make_found_file(*file, CodeFile::Kind::jit, name, Proof::snapshot, path);
    found.content =
        &once(contents_, file, [&dump = *file] { return Jitdump::read(dump.load_all()); });
    if (found.content->fault.empty()) break;
    missing.cause = GapCause::no_code_in_file;
    missing.detail = file->path + ": " + found.content->fault;
    search_.warn(missing.detail + "; code that was compiled after that is missing");
    break;
  }
  return found;
}

std::vector<JitLoad> JitCode::loads(const model::Origin& dump_mapping) {
  std::vector<JitLoad> all;
  const Dump& found = dump(dump_mapping.name);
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
                      .pid = dump_mapping.pid,
                      .time = dump_mapping.time,
                      .record_offset = dump_mapping.record_offset});
    load.timestamp = logged.timestamp;
    load.clock_is_tsc = found.content->clock_is_tsc;
  }
  return all;
}

KeptResult JitCode::file(const std::string& name) { return search_.keep(dump(name).choice); }

const Missing* JitCode::why_incomplete(Pid pid) const {
  const auto found = why_incomplete_.find(pid);
  return found == why_incomplete_.end() ? nullptr : found->second;
}

std::optional<Function> JitCode::function_at(const std::string& name, std::uint64_t offset) {
  const Jitdump* content = dump(name).content;
  const Jitdump::Function* function = content != nullptr ? content->function_at(offset) : nullptr;
  if (function == nullptr) return {};
  return Function{function->name, offset - function->offset};
}

}  // namespace ptsb::code
