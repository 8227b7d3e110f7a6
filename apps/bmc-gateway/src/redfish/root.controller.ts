import { Controller, Get } from '@nestjs/common';
import { SERVICE_ROOT, VERSIONS } from './resources';

/** What clients read before they log in. */
@Controller('redfish')
export class RootController {
  @Get()
  versions(): object {
    return VERSIONS;
  }

  @Get('v1')
  serviceRoot(): object {
    return SERVICE_ROOT;
  }
}
