#include "report/copies.hpp"

#include <set>

namespace ptsb::report {
namespace {

std::string what_was_copied(const Packed::Copy& copy) {
  using Kind = Packed::Copy::Kind;
  if (copy.kind == Kind::kernel_symbols) return "the kernel's symbols";
  if (copy.kind == Kind::pages_run) return "the pages that ran of " + copy.path;
  return copy.path.empty() ? "this machine's vdso" : copy.path;
}

}  // namespace

std::vector<std::string> copy_messages(const std::vector<Packed::Copy>& copies,
                                       const std::vector<Packed::Refusal>& refusals) {
  std::set<std::string> copied, refused;
  for (const Packed::Copy& copy : copies) copied.insert("copied " + what_was_copied(copy));
  for (const Packed::Refusal& refusal : refusals) {
    refused.insert(refusal.path + " is not copied: " + refusal.reason +
                   "; if it is meant to be sent, put it in a sysroot");
  }
  std::vector<std::string> messages(copied.begin(), copied.end());
  messages.insert(messages.end(), refused.begin(), refused.end());
  return messages;
}

}  // namespace ptsb::report
