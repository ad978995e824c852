// The input is a config and then records. What pev_read accepts, pev_write must write back.
#include <cstdint>
#include <cstdlib>
#include <vector>

#include "pevent.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  struct {
    pev_config config;
    pev_sample_type listed;
  } input{};
  if (size < sizeof input) return 0;
  memcpy(&input, data, sizeof input);
  std::uint64_t table[] = {1, input.listed.identifier, input.listed.sample_type};
  pev_config& config = input.config;
  if (config.sample_config != nullptr)
    config.sample_config = reinterpret_cast<pev_sample_config*>(table);

  pev_event event;
  const std::uint8_t* at = data + sizeof input;
  for (int read = 0; (read = pev_read(&event, at, data + size, &config)) > 0; at += read) {
    std::vector<std::uint8_t> out(static_cast<std::size_t>(read));
    const int written = pev_write(&event, out.data(), out.data() + read, &config);
    if (written != read && written != -pte_bad_opc) std::abort();
  }
  return 0;
}
