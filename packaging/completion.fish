function __millrace_offers
    set -l typed (commandline -ct)
    millrace complete -- (commandline -opc)[2..] "$typed" 2>/dev/null | string match --entire ''
end

# File names are offered only where millrace has nothing to offer.
complete -c millrace -n '__millrace_offers >/dev/null' -f -a '(__millrace_offers)'
