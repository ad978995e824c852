#include "code/search.hpp"

#include <stdexcept>

namespace ptsb::code {
namespace {

// Collects why each candidate file was rejected. The first rejected file decides the cause.
class Refusals {
 public:
  explicit Refusals(const FileQuery& wanted) : missing_{.file = wanted.name} {
    if (wanted.ids.size() == 1) {
      missing_.build_id = wanted.ids.front();
      note("needs build id " + to_hex(missing_.build_id));
    } else if (!wanted.ids.empty()) {
      std::string list;
      for (const std::string& id : wanted.ids) list += (list.empty() ? "" : ", ") + to_hex(id);
      refuse(GapCause::wrong_build, "the recording lists several builds of it (" + list +
                                        ") and not which was mapped; record with --buildid-mmap");
    }
  }

  void note(const std::string& reason) { missing_.explain(reason); }
  void refuse(GapCause cause, const std::string& reason) {
    if (missing_.cause == GapCause::file_missing) missing_.cause = cause;
    note(reason);
  }
  [[nodiscard]] const Missing& missing() const { return missing_; }

 private:
  Missing missing_;
};

std::string_view why_no_code(const File& file) {
  if (file.bytes.empty()) return " is empty";
  // gzip, xz and zstd
  for (const std::string_view magic : {"\x1f\x8b\x08", "\xfd\x37zXZ", "\x28\xb5\x2f\xfd"}) {
    if (as_text(file.bytes).starts_with(magic)) return " is compressed";
  }
  if (!file.elf) return {};
  if (file.elf->is_debug_only()) return " holds only debug information";
  return file.elf->is_cut() ? " is cut short" : "";
}

std::string describe_build(const File& file) {
  if (file.build_id().empty()) return file.path + " has no build id";
  return file.path + " has build id " + to_hex(file.build_id());
}

}  // namespace

FoundFile make_found_file(const File& file, CodeFile::Kind kind, std::string name, Proof proof,
                          std::string sysroot_path) {
  return {.code = {kind, std::move(name), file.path, file.bytes, file.mapping},
          .source = &file,
          .proof = proof,
          .sysroot_path = std::move(sysroot_path)};
}

Search::Search(const CodeSearch& options, const RecordedFacts& facts)
    : paths_(options), forced_(options.ignore_build_ids) {
  for (const auto& entry : facts.build_ids) {
    ids_.add(entry.name, entry.id);
    // Where perf found a vmlinux, it lists the kernel under that path.
    if (!entry.in_user_mode && pevent::support::base_name(entry.name).starts_with("vmlinux")) {
      ids_.add(kernel_name, entry.id);
    }
  }
}

std::vector<std::string> Search::ids_of(std::string_view name, const std::string& own) const {
  return is_build_id(own) ? std::vector{own} : ids_.of(name);
}

const File& Search::given_elf(const std::string& path, const std::string& what) {
  const auto [file, problem] = files_.open(given_location(path, what));
  if (file == nullptr) throw std::runtime_error("cannot read the " + what + ": " + problem);
  if (!file->elf) {
    throw std::runtime_error(path + ": the " + what +
                             " is not an ELF file; if it is compressed, unpack it first");
  }
  return *file;
}

const File* Search::open_if_there(const Location& location) {
  auto [file, problem] = files_.open(location);
  if (!problem.empty()) warn(std::move(problem));
  return file;
}

std::vector<Candidate> Search::all_candidates(const FileQuery& wanted) const {
  std::vector<Candidate> by_id;
  if (wanted.ids.size() == 1) {
    const std::string& id = wanted.ids.front();
    for (const Location& entry : paths_.cache_entries(id)) {
      if (pevent::support::list_folder(entry).empty())
        by_id.push_back({entry, Candidate::Trust::by_id});
      by_id.push_back({below(entry, "elf"), Candidate::Trust::by_id});
      by_id.push_back({below(entry, "vdso"), Candidate::Trust::by_id});
    }
    for (const char* suffix : {"", ".debug"}) {
      for (const Location& link : paths_.package_links(id, suffix)) {
        by_id.push_back({link, Candidate::Trust::probably_debug});
      }
    }
  }
  // A sysroot comes first, since the user chose it. This machine's own files come after perf's
  // build-id cache, which holds copies from the time of the recording.
  std::vector<Candidate> all = wanted.candidates;
  const bool named_first = paths_.has_sysroot() || wanted.kind == CodeFile::Kind::kernel;
  all.insert(named_first ? all.end() : all.begin(), by_id.begin(), by_id.end());
  return all;
}

SearchResult Search::choose(const FileQuery& wanted) {
  Refusals refusals(wanted);
  const auto chosen = [&](const File& file, Proof proof) {
    FoundFile use = make_found_file(file, wanted.kind, wanted.name, proof, wanted.sysroot_path);
    use.build_id = refusals.missing().build_id;
    return SearchResult{.use = std::move(use)};
  };
  const File* unproven = nullptr;
  for (const auto& [location, trust] : all_candidates(wanted)) {
    const auto [file, problem] = files_.open(location);
    refusals.note(problem);
    if (file == nullptr) continue;
    if (const std::string_view why = why_no_code(*file); !why.empty()) {
      if (trust != Candidate::Trust::probably_debug) {
        refusals.refuse(GapCause::no_code_in_file, file->path + std::string(why));
      }
      continue;
    }
    if (wanted.ids.size() == 1 && same_build(wanted.ids.front(), file->build_id())) {
      return chosen(*file, Proof::build_id);
    }
    if (!wanted.ids.empty()) {
      refusals.refuse(GapCause::wrong_build, describe_build(*file));
    } else if (trust == Candidate::Trust::by_name) {
      const std::string objection = wanted.objection ? wanted.objection(*file) : "";
      if (objection.empty()) return chosen(*file, Proof::unverified);
      refusals.refuse(GapCause::wrong_build,
                      "the recording has no build id for it, and " + objection);
    } else {
      refusals.note("the recording has no build id to prove that " + file->path + " is the same");
    }
    if (unproven == nullptr) unproven = file;
  }
  if (forced_ && unproven != nullptr) {
    warn(wanted.name + " is used although it may be another build, so its flow may be wrong: " +
         refusals.missing().detail);
    return chosen(*unproven, Proof::forced);
  }
  return {.missing = refusals.missing()};
}

KeptResult Search::keep(SearchResult choice) {
  if (choice) return {.use = &keep(std::move(choice.use))};
  return {.missing = &keep(std::move(choice.missing))};
}

const FoundFile& Search::keep(FoundFile use) {
  std::tuple key(use.code.name, use.build_id, use.code.path);
  const FoundFile& kept = uses_.emplace(std::move(key), std::move(use)).first->second;
  index(kept);
  return kept;
}

const Missing& Search::keep(Missing missing) {
  std::tuple key(missing.file, missing.detail, missing.cause);
  return missing_.emplace(std::move(key), std::move(missing)).first->second;
}

}  // namespace ptsb::code
