#include "code/search.hpp"

#include <algorithm>
#include <filesystem>
#include <stdexcept>

namespace ptsb::code {
namespace {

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

bool is_same_content(const File& one, const File& other) {
  if (&one == &other) return true;
  if (!one.build_id().empty()) return one.build_id() == other.build_id();
  return one.bytes.size() == other.bytes.size() &&
         std::ranges::equal(one.load_all(), other.load_all());
}

}  // namespace

// Weighs the candidates for one file, and collects why each was turned down. The first that is
// turned down decides the cause.
class Search::Choice {
 public:
  Choice(Search& search, const FileQuery& wanted)
      : search_(search), wanted_(wanted), missing_{.file = wanted.name} {
    if (wanted.mapping != nullptr && !is_build_id(wanted.mapping->build_id)) {
      inode_ = wanted.mapping->inode;
      const auto inodes = search.facts_.inodes.find(wanted.name);
      if (inodes != search.facts_.inodes.end())
        namesakes_ = inodes->second.size() + search.facts_.mapped_with_id.count(wanted.name);
    }
    if (wanted.ids.size() == 1) {
      missing_.build_id = wanted.ids.front();
      missing_.explain("needs build id " + to_hex(missing_.build_id));
    } else if (!wanted.ids.empty()) {
      std::string list;
      for (const std::string& id : wanted.ids) list += (list.empty() ? "" : ", ") + to_hex(id);
      refuse(GapCause::wrong_build, "the recording lists several builds of it (" + list +
                                        ") and not which was mapped; record with --buildid-mmap");
    }
  }

  // Whether one of them is proven.
  bool weigh(const std::vector<Candidate>& candidates) {
    return std::ranges::any_of(candidates, [&](const Candidate& candidate) {
      return weigh(search_.files_.open(candidate.location), candidate);
    });
  }

  bool weigh(const Opened& opened, const Candidate& candidate) {
    using enum Candidate::Trust;
    missing_.explain(opened.problem);
    if (opened.file == nullptr) return false;
    const File& file = *opened.file;
    if (const std::string_view why = why_no_code(file); !why.empty()) {
      if (candidate.trust != probably_debug)
        refuse(GapCause::no_code_in_file, file.path + std::string(why));
      return false;
    }
    const std::vector<std::string>& ids = wanted_.ids;
    const bool is_listed =
        std::ranges::any_of(ids, [&](auto& id) { return same_build(id, file.build_id()); });
    if (is_listed && ids.size() == 1 && !is_shared()) return prove(file, Proof::build_id);

    // With more builds than inodes, one was overwritten in place.
    const bool is_mapped_file = (ids.empty() || (is_shared() && ids.size() <= namesakes_)) &&
                                (candidate.trust == by_inode || has_inode(file, inode_));
    if (!is_mapped_file && !ids.empty() && (!is_listed || ids.size() > 1)) {
      refuse(GapCause::wrong_build, describe_build(file));
    } else if (ids.empty() && candidate.trust >= by_id) {
      missing_.explain("the recording has no build id to prove that " + file.path + " is the same");
    } else if (const std::string why = objection(file, candidate); !why.empty()) {
      refuse(GapCause::wrong_build, "the recording has no build id for it, and " + why);
    } else if (is_mapped_file) {
      return prove(file, is_listed ? Proof::build_id : Proof::unverified);
    } else {
      add_plausible(file, candidate);
    }
    if (first_ == nullptr) first_ = &file;
    return false;
  }

  [[nodiscard]] bool has_plausible() const { return plausible_ != nullptr; }

  SearchResult result() {
    if (proven_.source != nullptr) return {.use = proven_};
    const std::string doubt = why_doubted();
    if (plausible_ != nullptr && rival_ == nullptr) {
      if (doubt.empty()) return {.use = found(*plausible_, Proof::unverified)};
      const Proof proof = search_.assume(plausible_->path + " is taken for " + wanted_.name +
                                         ", but " + doubt + ". " + remedy());
      FoundFile use = found(*plausible_, proof);
      if (!is_shared() && proof == Proof::assumed) use.doubt_path = doubt_mark();
      return {.use = std::move(use)};
    }
    if (rival_ != nullptr) {
      refuse(GapCause::wrong_build, plausible_->path + " and " + rival_->path +
                                        " differ, and nothing says which was mapped");
    }
    if (rival_ != nullptr || is_shared()) missing_.explain(remedy());
    if (!search_.forced_ || first_ == nullptr) return {.missing = missing_};
    search_.warn(
        wanted_.name +
        " is used although it may be another build, so its flow may be wrong: " + missing_.detail);
    return {.use = found(*first_, Proof::forced)};
  }

 private:
  // Whether other files were mapped under the same name, as in containers.
  [[nodiscard]] bool is_shared() const { return namesakes_ > 1; }

  void refuse(GapCause cause, const std::string& reason) {
    if (missing_.cause == GapCause::file_missing) missing_.cause = cause;
    missing_.explain(reason);
  }

  [[nodiscard]] FoundFile found(const File& file, Proof proof) const {
    FoundFile use = make_found_file(file, wanted_.kind, wanted_.name, proof, wanted_.sysroot_path);
    use.build_id = proof == Proof::build_id && is_shared() ? file.build_id() : missing_.build_id;
    return use;
  }

  bool prove(const File& file, Proof proof) {
    proven_ = found(file, proof);
    if (is_shared()) proven_.inode_path = inode_in_sysroot(inode_);
    return true;
  }

  // A jitdump grows for as long as its process runs.
  [[nodiscard]] std::string objection(const File& file, const Candidate& candidate) const {
    if (wanted_.mapping == nullptr || wanted_.kind == CodeFile::Kind::jit) return {};
    const bool is_here =
        candidate.location.root.empty() && candidate.trust < Candidate::Trust::by_id;
    const bool is_original = (is_here && wanted_.ids.empty()) || has_inode(file, inode_);
    return search_.rebuilds_.objection(file, *wanted_.mapping, is_original);
  }

  // Of several paths the first wins. But sysroots are of equal rank.
  void add_plausible(const File& file, const Candidate& candidate) {
    if (plausible_ == nullptr) {
      plausible_ = &file;
      plausible_at_ = candidate.location;
    } else if (search_.paths_.has_sysroot() && candidate.location.name == plausible_at_.name &&
               !is_same_content(file, *plausible_)) {
      rival_ = &file;
    }
  }

  [[nodiscard]] std::string why_doubted() const {
    if (is_shared()) return "more than one file was mapped under that name";
    if (plausible_ == nullptr || inode_.number == 0) return {};
    const std::string& root = plausible_at_.root;
    const bool is_other = root.empty()
                              ? search_.rebuilds_.was_mapped_from_elsewhere(*plausible_, inode_)
                              : search_.files_.open({root, doubt_mark()}).file != nullptr;
    return is_other ? "that lay on another file system, as in a container" : "";
  }

  // A copy has its own inode, so only this file can say that the original had the wrong one.
  [[nodiscard]] std::string doubt_mark() const { return inode_in_sysroot(inode_) + ".assumed"; }

  [[nodiscard]] std::string remedy() const {
    if (inode_.number == 0) return "Record with --buildid-mmap";
    return "Pass the container's own root folder as --sysroot" +
           (is_shared() ? ", or put the right file in a sysroot as " + inode_in_sysroot(inode_)
                        : "");
  }

  Search& search_;
  const FileQuery& wanted_;
  model::Inode inode_;
  std::size_t namesakes_ = 0;
  Missing missing_;
  FoundFile proven_;
  const File* first_ = nullptr;      // with any code
  const File* plausible_ = nullptr;  // the first that nothing speaks against
  Location plausible_at_;
  const File* rival_ = nullptr;
};

FoundFile make_found_file(const File& file, CodeFile::Kind kind, std::string name, Proof proof,
                          std::string sysroot_path) {
  return {.code = {kind, std::move(name), file.path, file.bytes, file.mapping},
          .source = &file,
          .proof = proof,
          .sysroot_path = std::move(sysroot_path)};
}

Search::Search(const CodeSearch& options, const RecordedFacts& facts)
    : facts_(facts),
      paths_(options),
      rebuilds_(facts),
      live_(facts),
      debuginfod_(options.on_download),
      forced_(options.ignore_build_ids) {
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

const File* Search::open_if_there(const std::vector<Location>& locations) {
  for (const Location& location : locations) {
    if (const File* file = open_if_there(location)) return file;
  }
  return nullptr;
}

std::vector<Candidate> Search::local_candidates(const FileQuery& wanted) const {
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
        if (wanted.is_from_build) by_id.push_back({link, Candidate::Trust::probably_debug});
      }
    }
  }
  // A sysroot comes first, since the user chose it. This machine's own files come after perf's
  // build-id cache, which holds copies from the time of the recording.
  std::vector<Candidate> all = wanted.candidates;
  const bool named_first = paths_.has_sysroot() || wanted.kind == CodeFile::Kind::kernel;
  all.insert(named_first ? all.end() : all.begin(), by_id.begin(), by_id.end());
  if (wanted.mapping != nullptr && wanted.mapping->inode.number != 0 && paths_.has_sysroot()) {
    for (const Location& kept : paths_.at_path(inode_in_sysroot(wanted.mapping->inode)))
      all.insert(all.begin(), {kept, Candidate::Trust::by_inode});
  }
  return all;
}

std::vector<Candidate> Search::live_candidates(const FileQuery& wanted) {
  std::vector<Candidate> all;
  if (wanted.mapping == nullptr || paths_.has_sysroot()) return all;
  for (const auto& [root, has_mapped_file] :
       live_.roots_with(*wanted.mapping, !wanted.ids.empty())) {
    const auto trust = has_mapped_file ? Candidate::Trust::by_inode : Candidate::Trust::by_name;
    // Outside a container, that is the file which has been weighed already.
    if (pevent::support::is_same_file(root + wanted.name, wanted.name)) continue;
    // After a chroot or a mount, the path can lead to another file than the process has mapped.
    const File* file = has_mapped_file ? files_.open({root, wanted.name}).file : nullptr;
    if (file == nullptr || has_inode_number(*file, wanted.mapping->inode))
      all.push_back({{root, wanted.name}, trust});
  }
  return all;
}

SearchResult Search::choose(const FileQuery& wanted) {
  Choice choice(*this, wanted);
  // A process that still runs knows its file better than this machine's paths do.
  const bool asks_process_first = wanted.ids.empty();
  const bool is_proven = (asks_process_first && choice.weigh(live_candidates(wanted))) ||
                         choice.weigh(local_candidates(wanted)) ||
                         (!asks_process_first && choice.weigh(live_candidates(wanted)));
  if (!is_proven && !choice.has_plausible() && wanted.ids.size() == 1 && wanted.is_from_build) {
    choice.weigh(download(Debuginfod::Part::code, wanted.ids.front(), wanted.name),
                 {.trust = Candidate::Trust::by_id});
  }
  return choice.result();
}

Opened Search::download(Debuginfod::Part part, std::string_view id, std::string_view name) {
  const Debuginfod::Answer answer = debuginfod_.fetch(part, id, name);
  if (answer.gave_up) warn(answer.problem);
  return answer.path.empty() ? Opened{.problem = answer.problem}
                             : files_.open({.name = std::filesystem::absolute(answer.path)});
}

Proof Search::assume(const std::string& why) {
  warn(why);
  return forced_ ? Proof::forced : Proof::assumed;
}

KeptResult Search::keep(SearchResult choice) {
  if (choice) return {.use = &keep(std::move(choice.use))};
  return {.missing = &keep(std::move(choice.missing))};
}

const FoundFile& Search::keep(FoundFile use) {
  std::tuple key(use.code.name, use.build_id, use.code.path, use.proof,
                 use.inode_path + use.doubt_path);
  const FoundFile& kept = found_.emplace(std::move(key), std::move(use)).first->second;
  index(kept);
  return kept;
}

const Missing& Search::keep(Missing missing) {
  std::tuple key(missing.file, missing.detail, missing.cause);
  return missing_.emplace(std::move(key), std::move(missing)).first->second;
}

}  // namespace ptsb::code
