#include "code/kernel_image.hpp"

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <stdexcept>

#include "support/escape.hpp"

namespace ptsb::code {
namespace {

Location beside(const Location& file, std::string_view name) {
  return below({file.root, std::string(pevent::support::folder_name(file.name))}, name);
}

// A folder may be the kcore_dir itself, or the recording that holds one.
std::string kcore_in(const std::string& path) {
  std::error_code ignored;
  if (!std::filesystem::is_directory(path, ignored)) return path;
  const std::string nested = path + "/kcore_dir/kcore";
  return std::filesystem::exists(nested, ignored) ? nested : path + "/kcore";
}

}  // namespace

KernelSources::KernelSources(Search& search, const CodeSearch& options, const RecordedFacts& facts)
    : release(facts.kernel_release) {
  if (!options.kcore.empty()) {
    const std::string path = kcore_in(options.kcore);
    if (given_location(path, "kcore").name == "/proc/kcore") {
      throw std::runtime_error(
          "/proc/kcore changes while it is read; copy it with perf buildid-cache --kcore "
          "/proc/kcore, which makes --kcore unnecessary");
    }
    search.given_elf(path, "kcore");
    kcores.push_back({.name = std::filesystem::absolute(path)});
  }
  if (!facts.kcore_dir.empty()) {
    const std::string folder = std::filesystem::absolute(facts.kcore_dir).parent_path();
    const auto inside =
        pevent::support::check_inside(folder, "kcore_dir/kcore", "name it with --kcore");
    if (inside) {
      kcores.push_back({given_folder(folder, "recording's folder"), "/kcore_dir/kcore"});
    } else if (options.kcore.empty()) {
      search.warn(inside.error().message());
    }
  }
  if (search.paths().has_sysroot())
    std::ranges::copy(search.paths().at_path(kcore_in_sysroot), std::back_inserter(kcores));
  if (!options.vmlinux.empty()) vmlinux = &search.given_elf(options.vmlinux, "vmlinux");
}

KernelImage::KernelImage(Search& search, const KernelSources& sources, const model::Origin& text)
    : search_(search), sources_(sources), ids_(search.ids_of(kernel_name, text.build_id)) {
  reference_symbol_ = text.name.substr(text.name.find(']') + 1);
  if (reference_symbol_.empty() || text.name.find(']') == std::string::npos)
    reference_symbol_ = "_text";
  // perf records the symbol's address as the mapping's offset. It is 0 if the kernel hid its
  // addresses.
  if (text.offset != 0) {
    reference_address_ = Address{text.offset};
  } else if (text.begin != Address{0}) {
    reference_address_ = text.begin;
  }
}

std::optional<std::uint64_t> KernelImage::distance_from(const Kallsyms& symbols) const {
  const auto theirs = symbols.address_of(reference_symbol_);
  if (!theirs || !reference_address_) return {};
  return *reference_address_ - *theirs;
}

std::vector<Location> KernelImage::cached_kcores() const {
  std::vector<Location> found;
  if (ids_.size() != 1) return found;
  for (const Location& cache : search_.paths().caches()) {
    // One folder for each copy, named after its time.
    const Location copies = below(cache, "[kernel.kcore]/" + to_hex(ids_.front()));
    const std::vector<std::string> times = pevent::support::list_folder(copies);
    for (auto time = times.rbegin(); time != times.rend(); ++time) {
      found.push_back(below(copies, *time + "/kcore"));
    }
  }
  return found;
}

Kallsyms KernelImage::read_kallsyms(const Location& location) {
  const File* file = search_.open_if_there(location);
  if (file == nullptr) return {};
  const std::string_view text = as_text(file->load_all());
  Kallsyms symbols = Kallsyms::parse(text);
  if (symbols.all().empty()) {
    search_.warn(file->path + " gives no symbols: it " + std::string(Kallsyms::why_empty(text)));
  }
  return symbols;
}

bool KernelImage::accept_kcore(const Location& location) {
  const File* file = search_.open_if_there(location);
  if (file == nullptr) return false;
  if (!file->elf) {
    search_.warn(file->path + " is not an ELF file");
    return false;
  }
  Kallsyms symbols = read_kallsyms(beside(location, "kallsyms"));
  if (const std::uint64_t distance = distance_from(symbols).value_or(0); distance != 0) {
    const std::uint64_t recorded = raw(reference_address_.value_or(Address{}));
    kcore_refusal_ = file->path + " is from another boot: " + reference_symbol_ +
                     " was recorded at " + pevent::support::hex(recorded) + ", and it has " +
                     pevent::support::hex(recorded - distance);
    if (!search_.is_forced()) return false;
    search_.warn(kcore_refusal_ + "; it is used all the same, so kernel flow may be wrong");
  }
  kcore_ = {file, search_.open_if_there(beside(location, "modules"))};
  if (!symbols.all().empty()) symbols_ = std::move(symbols);
  return true;
}

const Kcore& KernelImage::kcore() {
  if (kcore_) return *kcore_;
  const auto accept = [&](const Location& location) { return accept_kcore(location); };
  if (std::ranges::none_of(sources_.kcores, accept)) std::ranges::any_of(cached_kcores(), accept);
  if (!kcore_ && !kcore_refusal_.empty()) search_.warn(kcore_refusal_ + "; it is not used");
  return kcore_ ? *kcore_ : kcore_.emplace();
}

FileQuery KernelImage::wanted_vmlinux() const {
  FileQuery wanted{kernel_name, ids_, CodeFile::Kind::kernel, vmlinux_in_sysroot, {}};
  if (sources_.vmlinux != nullptr) wanted.candidates.push_back({{.name = sources_.vmlinux->path}});
  const SearchPaths& paths = search_.paths();
  const auto add = [&](const std::string& name, Candidate::Trust trust) {
    wanted.add(paths.at_path(name), trust);
  };
  // On this machine a plain "vmlinux" may be any kernel, so it needs the build id. In a sysroot it
  // is the recorded one.
  const auto plain = paths.has_sysroot() ? Candidate::Trust::by_name : Candidate::Trust::by_id;
  add(vmlinux_in_sysroot, plain);
  add("/boot/vmlinux", plain);
  if (const std::string& release = sources_.release; !release.empty()) {
    add("/boot/vmlinux-" + release, Candidate::Trust::by_name);
    add("/usr/lib/debug/boot/vmlinux-" + release, Candidate::Trust::by_name);
    add("/usr/lib/debug/lib/modules/" + release + "/vmlinux", Candidate::Trust::by_name);
    add("/lib/modules/" + release + "/build/vmlinux", Candidate::Trust::by_name);
  }
  return wanted;
}

const Vmlinux& KernelImage::vmlinux() {
  return vmlinux_ ? *vmlinux_ : vmlinux_.emplace(find_vmlinux());
}

Vmlinux KernelImage::find_vmlinux() {
  Vmlinux found{search_.choose(wanted_vmlinux())};
  if (!found.choice) return found;
  const File& file = *found.choice.use.source;
  std::optional<std::uint64_t> distance;
  if (file.elf && reference_address_) {
    distance = distance_from(Kallsyms::of_vmlinux(*file.elf));
    // In a stripped vmlinux, take the start of the code for the reference symbol.
    const auto text = std::ranges::find(file.elf->segments(), true, &ElfFile::Segment::executable);
    if (!distance && text != file.elf->segments().end()) {
      distance = raw(*reference_address_) - text->address;
    }
  }
  found.distance = distance.value_or(0);
  if (!distance) {
    const std::string reason =
        reference_address_ ? " is not a kernel in ELF form"
                           : " cannot be placed, since the recording hides the kernel's address; "
                             "record as root or with kernel.kptr_restrict=0";
    found.choice = {.missing = {GapCause::kernel_missing, kernel_name, file.path + reason}};
  }
  return found;
}

std::vector<Location> KernelImage::kallsyms_locations() const {
  std::vector<Location> locations;
  locations.reserve(sources_.kcores.size());
  for (const Location& kcore : sources_.kcores) locations.push_back(beside(kcore, "kallsyms"));
  if (ids_.size() == 1) {
    for (const Location& entry : search_.paths().cache_entries(ids_.front())) {
      locations.push_back(below(entry, "kallsyms"));
    }
  }
  return locations;
}

std::vector<Location> KernelImage::text_files() const {
  std::vector<Location> files = kallsyms_locations();
  for (const Location& kcore : sources_.kcores) files.push_back(beside(kcore, "modules"));
  for (const Location& kcore : cached_kcores()) {
    files.insert(files.end(), {beside(kcore, "kallsyms"), beside(kcore, "modules")});
  }
  return files;
}

std::optional<Kallsyms> KernelImage::find_kallsyms() {
  for (const Location& location : kallsyms_locations()) {
    Kallsyms symbols = read_kallsyms(location);
    const std::uint64_t distance = distance_from(symbols).value_or(0);
    if (!symbols.all().empty()) return std::move(symbols).moved_by(distance);
  }
  return {};
}

const Kallsyms& KernelImage::symbols() {
  kcore();
  if (symbols_) return *symbols_;
  std::optional<Kallsyms> listed = find_kallsyms();
  // The symbols of vmlinux fit its code, but only a kallsyms of this boot has those of modules.
  const File* file = vmlinux().choice.use.source;
  if (file != nullptr && file->elf && (!listed || !kcore_refusal_.empty())) {
    listed = Kallsyms::of_vmlinux(*file->elf).moved_by(vmlinux().distance);
  }
  return symbols_.emplace(std::move(listed).value_or(Kallsyms()));
}

Missing KernelImage::why_missing(const std::string& name) {
  Missing missing{.cause = GapCause::kernel_missing, .file = name};
  // A kcore holds all of the kernel's own image, so vmlinux would not help.
  if (name == kernel_name && kcore().file == nullptr && !vmlinux().choice) {
    missing = vmlinux().choice.missing;
    if (missing.cause == GapCause::file_missing) missing.cause = GapCause::kernel_missing;
  }
  if (kcore().file != nullptr) {
    missing.cause = GapCause::not_in_kcore;
    missing.explain(kcore().file->path + " does not hold the code that was at these addresses");
  } else if (!kcore_refusal_.empty()) {
    missing.cause = GapCause::wrong_build;
    missing.explain(kcore_refusal_);
  }
  return missing;
}

}  // namespace ptsb::code
